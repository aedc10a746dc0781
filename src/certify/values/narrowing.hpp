// Proposes narrowings: it iterates for the radii of an ellipsoid on the secant slopes.
#pragma once

#include "proof/values/problem.hpp"

namespace kinkbound {

/// Whether they take no more than seconds each, and could beat the linear relaxation.
bool narrowing_pays(const proof::ValueProblem& problem);

/// Narrows up to `most` hidden units, until `stop` is true. Later nodes have the first claim on
/// that number.
void narrow_hidden_units(proof::ValueProblem& problem, Index most,
                         const std::function<bool()>& stop);

/// Narrows these raw outputs. If `quick`, those of one wide layer share one ellipsoid, which is
/// looser.
void narrow_outputs(proof::ValueProblem& problem, std::span<const Index> outputs, bool quick,
                    const std::function<bool()>& stop);

}  // namespace kinkbound
