// A row keeps its class within min over other classes of (margin) / (the margin's constant).
#pragma once

#include "study/audit/subject.hpp"

namespace kinkbound::auditing {

/// Uses the time that is left. `domain` is convex, or R^d. `known` bounds the constant of all
/// outputs on it, in the radii's norm, if that has been proved already.
ClassifierAudit certified_radii(const Subject& subject, const Domain& domain,
                                std::optional<double> known);

}  // namespace kinkbound::auditing
