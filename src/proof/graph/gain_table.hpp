// Proved ranges of the entries of a network's Jacobian.
//
// They start from interval arithmetic over the units' slopes (Fast-Lip, Weng et al., 2018). Then
// Lipschitz constants narrow them: if output i plus c times input j has a constant of at most U in
// that input, its slope lies within U of -c. With -c at one end of the range, U bounds the other.
#pragma once

#include <functional>
#include <memory>

#include "kinkbound/certify.hpp"
#include "kinkbound/gains.hpp"
#include "proof/graph/gain_core.hpp"
#include "proof/graph/known_ranges.hpp"

namespace kinkbound::proof {

class GainTable {
 public:
  /// Once `stop` returns true, the outputs that are left in a large network share one loose range.
  GainTable(const Graph& graph, const Question& question, std::function<bool()> stop);

  [[nodiscard]] const Question& question() const { return question_; }
  /// Before scaling.
  [[nodiscard]] const Matrix& least() const { return least_; }
  [[nodiscard]] const Matrix& most() const { return most_; }
  [[nodiscard]] Gains scaled() const;
  /// Those of the units, which every shifted graph shares.
  [[nodiscard]] const KnownRanges& ranges() const { return *ranges_; }
  [[nodiscard]] Index unstable_units() const { return unstable_units_; }

  /// The graph, with `shift` times the one input that `part` varies added to its one output.
  [[nodiscard]] Graph shifted(const Question& part, double shift) const;
  /// `bracket` must answer `part` about `shifted(part, shift)`. Returns whether a range narrowed.
  /// Throws CertificateRejected if `part` has another domain, a scale or a margin.
  bool narrow(const Question& part, double shift, const Bracket& bracket);

  /// The table of the network's core, made on first use. Null if it has none.
  GainTable* core();
  /// These two need a core. As `narrow`, for the core's table and then, through it, for this one.
  bool narrow_core(const Question& part, double shift, const Bracket& bracket);
  /// 1 if a slope has the sign of the core's or is 0, -1 for the opposite sign, and 0 if unknown.
  [[nodiscard]] double sign_of_ends(Index output, Index input) const;

 private:
  /// Calls visit(output, input) for each entry that `part` is about.
  template <typename Visit>
  void for_each_entry(const Question& part, const Visit& visit) const;
  bool intersect(Index output, Index input, Interval slopes);
  [[nodiscard]] Interval slopes_of_ends(Index output, Index input) const;

  Graph graph_;
  Question question_;
  Matrix least_;
  Matrix most_;
  Index unstable_units_ = 0;
  std::optional<KnownRanges> ranges_;
  std::function<bool()> stop_;
  std::string why_unbounded_ = "the gains' bounds are beyond the range of float64";
  bool core_sought_ = false;
  std::optional<GainCore> core_;
  std::unique_ptr<GainTable> core_table_;
};

}  // namespace kinkbound::proof
