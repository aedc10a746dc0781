// Proved ranges of the entries of a network's Jacobian.
//
// They start from interval arithmetic over the units' slopes (Fast-Lip, Weng et al., 2018). Then
// Lipschitz constants narrow them: if output i plus c times input j has a constant of at most U in
// that input, its slope lies within U of -c. With -c at one end of the range, U bounds the other.
#pragma once

#include <functional>

#include "kinkbound/certify.hpp"
#include "kinkbound/gains.hpp"

namespace kinkbound::proof {

class GainTable {
 public:
  /// Throws Interrupted once `stop` returns true.
  GainTable(const Graph& graph, const Question& question, const std::function<bool()>& stop);

  [[nodiscard]] const Question& question() const { return question_; }
  /// Before scaling.
  [[nodiscard]] const Matrix& least() const { return least_; }
  [[nodiscard]] const Matrix& most() const { return most_; }
  [[nodiscard]] Gains scaled() const;

  /// The graph, with `shift` times the one input that `part` varies added to its one output.
  [[nodiscard]] Graph shifted(const Question& part, double shift) const;
  /// `bracket` must answer `part` about `shifted(part, shift)`. Returns whether a range narrowed.
  /// Throws CertificateRejected if `part` has another domain, a scale or a margin.
  bool narrow(const Question& part, double shift, const Bracket& bracket);

 private:
  Graph graph_;
  Question question_;
  Matrix least_;
  Matrix most_;
};

}  // namespace kinkbound::proof
