// Radii from Lipschitz constants: a row stays ahead of another class within its margin divided by
// the margin's constant on the whole domain.
#pragma once

#include <map>

#include "analysis/audit/subject.hpp"
#include "proof/rows/radii.hpp"

namespace kinkbound::auditing {

/// Bounds margins lazily: only those that limit some row's radius, the commonest first. With many
/// classes that is a small part of all pairs. Its arguments must outlive it.
class MarginConstants {
 public:
  /// `question` gives the domain, and how distance is measured.
  MarginConstants(const Subject& subject, const Question& question, proof::ProvedRadii& radii);

  /// Gives all margins one bound, from `known` for all outputs if that has been proved already.
  void bound_together(std::optional<double> known);
  /// False if the stage ended before every limiting margin had a bound of its own.
  bool bound_limiting(const Stage& stage);
  /// Shares the time that is left among open brackets whose closing could raise a radius.
  void narrow();

  [[nodiscard]] Index bounded() const { return std::ssize(bounds_); }
  [[nodiscard]] bool is_randomised() const { return randomised_; }

 private:
  using ClassPair = std::pair<Index, Index>;
  struct Bound {
    double lower;
    bool open;
    double seconds;
  };

  [[nodiscard]] CertifyOptions search(ClassPair pair, const Stage& stage, int threads) const;
  [[nodiscard]] Index closest_rival(Index row) const;
  /// Those for which wanted(row, rival, pair) holds of a row that they limit.
  template <typename Wanted>
  [[nodiscard]] std::vector<ClassPair> limiting(const Wanted& wanted) const;
  void bound(const std::vector<ClassPair>& pairs, std::optional<double> seconds,
             const Stage& stage);

  const Subject& subject_;
  const Question& question_;
  proof::ProvedRadii& radii_;
  std::vector<std::vector<Index>> rows_of_class_;
  std::map<ClassPair, Bound> bounds_;
  std::atomic<bool> randomised_ = false;
};

}  // namespace kinkbound::auditing
