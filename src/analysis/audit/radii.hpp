// Gives each row of a classifier the largest radius that a proved method reaches in the time:
// constants on the whole domain, linear bounds around the row, and the search for values. An
// attack bounds the radius from the other side, and spares the proofs what cannot be proved.
#pragma once

#include "analysis/audit/margins.hpp"

namespace kinkbound::auditing {

/// The rows whose numbers leave this remainder.
struct RowShare {
  Index part = 0;
  Index parts = 1;
};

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
  /// The rows that are ahead, with the radius that next(row) gives, if that is not 0.
  template <typename Next>
  [[nodiscard]] std::vector<proof::RowRadius> wanted(const Next& next) const;
  /// Notes in `failures` each radius that was tried in full and not proved.
  bool try_linear_bounds(const std::vector<proof::RowRadius>& wanted, proof::LeadEffort effort,
                         std::vector<double>& failures, const Stage& stage);
  /// Round 0 is brief, and round k aims in full at the k-th rival. It takes the rows that have not
  /// had that round, and that no attack has broken within `radius`.
  bool attack(Index round, double radius, const Stage& stage);
  bool attack_in_full(double radius, const Stage& stage);
  bool find_largest_radii(const Stage& stage);
  bool try_grid(const Stage& stage);
  /// Each level from 1 has more secant slopes and branching. Returns
  /// false if no level can settle it.
  bool search_row(proof::RowRadius wanted, int level, const Stage& stage);
  bool branch_on_grid(const Stage& stage);
  bool search_rows(bool listed);
  [[nodiscard]] Index batch_rows() const;
  [[nodiscard]] std::vector<double> round_radii() const;

  const Subject& subject_;
  Question question_;
  proof::Neighbourhood neighbourhood_;
  RowShare share_;
  proof::LeadProblem leads_;
  proof::ProvedRadii radii_;
  MarginConstants constants_;
  std::vector<double> grid_;
  std::vector<double> attacks_;
  /// For each row, the last round of attack that was finished on it, or -1.
  std::vector<Index> attack_rounds_;
  /// For each row, the last radius of the grid at which tuned linear bounds have failed, or 0.
  std::vector<double> grid_failures_;
  /// For each row, the radius at which it was last searched, and the level that comes next there.
  std::vector<std::pair<double, int>> levels_;
  /// Set once other processes have searched the rows: whether they finished.
  std::optional<bool> adopted_;
  bool adopted_randomised_ = false;
  std::vector<Index> first_pass_rows_;
  double first_pass_seconds_ = 0;
};

}  // namespace kinkbound::auditing
