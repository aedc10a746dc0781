// Bounds on a two-layer network that take one pass over its weights.
#pragma once

#include "kinkbound/network.hpp"
#include "kinkbound/question.hpp"

namespace kinkbound::proof {

/// The points center + radii * u, entry by entry, for u in the unit cube or the unit ball.
struct DomainCell {
  Vector center;
  Vector radii;
  bool round = false;
};

/// The least cell that holds the domain, but for rounding. For R^d it is the unit ball.
DomainCell cell_of(const Domain& domain, Index inputs);

/// On the Lipschitz constant of a network with no skip term: the sum of its units' own constants.
double slope_by_units(const Network& network, const Question& checked);

/// On the norm of the chosen outputs, throughout a bounded domain: their norm at one point, plus
/// `lipschitz` times the farthest distance from there.
double bound_from_center(const Network& network, const Question& checked, double lipschitz);

/// On any norm of the chosen outputs of first - second, from the changes in their weights. It is
/// tight only for changes so small that the rounding of other bounds would hide them, and infinite
/// unless the two have the same shapes and activations.
double bound_by_changed_weights(const Network& first, const Network& second, const Domain& domain);

}  // namespace kinkbound::proof
