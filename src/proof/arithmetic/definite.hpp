#pragma once

#include "base/blas.hpp"

namespace kinkbound::proof {

/// Proves that a symmetric matrix H is positive definite, by a shifted Cholesky factorisation
/// (Rump, "Verification of positive definiteness", 2006). `lower` holds the computed lower triangle
/// and is destroyed. Its distance from H in the 2-norm must be at most `error`.
///
/// The shift is `safety_factor` times what the proof needs. What passes at 4 passes at 1 on any
/// machine.
bool proves_definite(View<double> lower, double error, double safety_factor);

}  // namespace kinkbound::proof
