// Claims that use the sphere's curvature, where the bound on the ball inside it is too loose.
#pragma once

#include "certify/ridge/cell.hpp"
#include "certify/ridge/relaxation.hpp"
#include "proof/ridge/checker.hpp"

namespace kinkbound {

/// Tries to prove `wanted` for directions along the sphere alone. `value` is the relaxation's.
bool prove_tangential(proof::RidgeCursor& cursor, Cell& cell, Relaxation& relaxation, double value,
                      double wanted);

/// Proves the cone goal's best bound on a region with no free ridge.
void prove_cone(proof::RidgeCursor& cursor, Cell& cell);

/// The level that makes the cone tight at `point`.
Vector cone_level(const RidgeForm& form, const Vector& point);

}  // namespace kinkbound
