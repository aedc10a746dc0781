// Gives each row of a classifier the largest radius that a proved method reaches in the time:
// constants on the whole domain, linear bounds around the row, and the search for values. An
// attack bounds the radius from the other side, and spares the proofs what cannot be proved.
#pragma once

#include "analysis/audit/branching.hpp"
#include "analysis/audit/margins.hpp"

namespace kinkbound::auditing {

class RadiusSearch {
 public:
  /// `domain` is convex, or R^d.
  RadiusSearch(const Subject& subject, const Domain& domain, RowShare share = {});

  /// A brief attack on every row, and then the radii that the caller listed, from the least up. It
  /// goes before all else in an audit.
  void begin();
  /// Uses the time that is left. `known` bounds the constant of all outputs, in the radii's domain
  /// and units, if that has been proved already.
  ClassifierAudit finish(std::optional<double> known);

  /// What is known of this search's rows, for a process that trusts this one.
  [[nodiscard]] std::string findings(bool whole) const;
  /// In place of `begin`: takes the findings for each share in turn. `finish` then only adds
  /// constants on the whole domain.
  void adopt(std::span<const std::string> shares);

 private:
  /// Notes in `misses` each radius that was tried in full and not proved.
  bool try_linear_bounds(const std::vector<proof::RowRadius>& wanted, proof::LeadEffort effort,
                         std::vector<ClassifiedRows::Miss>& misses, const Stage& stage);
  /// Round 0 is brief, and round k aims in full at the k-th rival. It takes the rows that have not
  /// had that round, and that no attack has broken within `radius`.
  bool attack(Index round, double radius, const Stage& stage);
  bool attack_in_full(double radius, const Stage& stage);
  bool find_largest_radii(const Stage& stage);
  bool try_grid(const Stage& stage);
  bool search_rows(bool listed);
  [[nodiscard]] Index batch_rows() const;
  [[nodiscard]] std::vector<double> round_radii() const;

  const Subject& subject_;
  Question question_;
  proof::Neighbourhood neighbourhood_;
  proof::LeadProblem leads_;
  ClassifiedRows rows_;
  RowBranching branching_;
  MarginConstants constants_;
  std::vector<double> grid_;
  /// For each row, the last round of attack that was finished on it, or -1.
  std::vector<Index> attack_rounds_;
  /// Set once other processes have searched the rows: whether they finished.
  std::optional<bool> adopted_;
  bool adopted_randomised_ = false;
  std::vector<Index> first_pass_rows_;
  double first_pass_seconds_ = 0;
};

}  // namespace kinkbound::auditing
