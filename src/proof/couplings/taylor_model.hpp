// Couplings in the arithmetic of TaylorBound.
#pragma once

#include "model/rules/coupling.hpp"

namespace kinkbound::proof {

/// Replaces the models of a pre-activation by those of the values. `rows` and `errors` are laid out
/// as TaylorBound's, and `share` is at least the relative error of a sum. An error that has no
/// bound is infinite or NaN.
void pass_coupled_models(const Coupling& coupling, Index inputs, double share, Matrix& rows,
                         Matrix& errors);

}  // namespace kinkbound::proof
