// Test U. It bounds the scale of a weighted sum of units, and not a network's Lipschitz constant.
#pragma once

#include "paper/law/good_events.hpp"

namespace kinkbound::law {

/// With probability 1 - delta, for all s and errors at once: a function c + sum a_j |<u_j, x> -
/// t_j| with unit vectors u_j, a constant of at most s and sum |a_j| <= s sqrt(q), that fits to the
/// error `mse`, has s at least this. The rows may miss the sphere by `distance`, if s bounds the
/// constant on R^d. 0 unless the labels are signs on the sphere.
double unit_floor(const ScalarLaw& law, double q, double mse, double distance);

}  // namespace kinkbound::law
