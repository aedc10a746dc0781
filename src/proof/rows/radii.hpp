// The ledger of a classifier's proved radii. A row keeps its class within the least, over the other
// classes, of the largest radius at which any method has proved it ahead of that class.
#pragma once

#include "proof/arithmetic/extremes.hpp"
#include "proof/rows/leads.hpp"
#include "proof/rows/outputs.hpp"

namespace kinkbound::proof {

struct RowRadius {
  Index row;
  double radius;
};

/// Its arguments must outlive it. Threads may work on different rows at once.
class ProvedRadii {
 public:
  /// `classes` holds each row's own class. One logit z stands for the two outputs (0, z).
  ProvedRadii(const Matrix& rows, const Outputs& outputs, const std::vector<Index>& classes,
              const Domain& domain);

  [[nodiscard]] Index class_count() const { return radii_.cols(); }
  /// False for a mistake, a tie and a row outside the domain, whose radius stays 0.
  [[nodiscard]] bool is_ahead(Index row) const { return ahead_[row]; }
  [[nodiscard]] double radius(Index row) const { return -largest_entry(-radii_.row(row)); }
  /// The largest float64 for the row's own class.
  [[nodiscard]] double radius_against(Index row, Index other) const { return radii_(row, other); }

  /// `constant` must bound the Lipschitz constant of the row's margin over `other` on the domain.
  void add_constant(Index row, Index other, double constant);
  /// `lead` must bound how far `other` gets ahead of the row's class within `radius`.
  void add_lead(Index row, Index other, double radius, double lead);
  /// The lead of `other` over the row's class, in the network's outputs.
  [[nodiscard]] OutputGap lead(Index row, Index other) const;
  /// The classes against which the row is not yet proved to keep this radius.
  [[nodiscard]] std::vector<Index> open_rivals(RowRadius wanted) const;
  /// Tries to prove this radius. Returns the greatest bound on a lead that it has tried.
  double add_linear_bounds(LeadBounds& bounds, RowRadius wanted, LeadEffort effort);

 private:
  const Matrix& rows_;
  const Outputs& outputs_;
  const std::vector<Index>& classes_;
  std::vector<bool> ahead_;
  Matrix radii_;
};

/// At least the constant of any difference of two outputs, if `constant` bounds that of all
/// outputs.
double any_margin_constant(double constant, Norm output_norm);

}  // namespace kinkbound::proof
