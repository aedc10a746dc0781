// Gives each row of a classifier the largest radius that a proved method reaches in the time:
// constants on the whole domain, linear bounds around the row, and constants near the row. An
// attack bounds the radius from the other side, and spares the proofs what cannot be proved.
#pragma once

#include "study/audit/margins.hpp"

namespace kinkbound::auditing {

class RadiusSearch {
 public:
  /// `domain` is convex, or R^d.
  RadiusSearch(const Subject& subject, const Domain& domain);

  /// The first look at the radii that the caller listed. It goes before all else in an audit.
  void try_listed_radii();
  /// Uses the time that is left. `known` bounds the constant of all outputs, in the radii's domain
  /// and units, if that has been proved already.
  ClassifierAudit finish(std::optional<double> known);

 private:
  /// The rows that are ahead, with the radius that next(row) gives, if that is not 0.
  template <typename Next>
  [[nodiscard]] std::vector<proof::RowRadius> wanted(const Next& next) const;
  bool try_linear_bounds(const std::vector<proof::RowRadius>& wanted, int tuning_steps,
                         const Stage& stage);
  template <typename Next>
  bool bisect(std::vector<double>& failures, const Next& next, int tuning_steps,
              const Stage& stage);
  bool bisect_listed(const Stage& stage);
  bool attack(const Stage& stage);
  bool find_largest_radii(const Stage& stage);
  bool try_grid(const Stage& stage);
  void try_local_constants(const Stage& stage);
  [[nodiscard]] std::vector<double> round_radii() const;

  const Subject& subject_;
  Question question_;
  proof::Neighbourhood neighbourhood_;
  proof::LinearBoundPlan plan_;
  proof::ProvedRadii radii_;
  MarginConstants constants_;
  std::vector<double> grid_;
  std::vector<double> attacks_;
  /// For each row, the least listed radius at which plain linear bounds have failed.
  std::vector<double> listed_failures_;
  std::vector<Index> first_pass_rows_;
  double first_pass_seconds_ = 0;
};

}  // namespace kinkbound::auditing
