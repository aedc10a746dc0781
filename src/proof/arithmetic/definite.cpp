#include "proof/arithmetic/definite.hpp"

#include "proof/arithmetic/rounding.hpp"

namespace kinkbound::proof {

// If the factorisation of S runs to its end, its factor C has C C' = S + E with
// |E| <= g |C| |C'| for g = gamma(n + 2). So the 2-norm of E is at most g / (1 - g) trace(S), and
// S plus that much of the identity is positive semidefinite.
bool proves_definite(View<double> lower, double error, double safety_factor) {
  double trace = 0;
  for (Index i = 0; i < lower.rows; ++i) {
    trace += std::abs(lower.data[i * lower.stride + i]);
  }
  const double shift =
      safety_factor * (above(error) + chain_error(lower.rows + 4) * trace + kUnderflow);
  for (Index i = 0; i < lower.rows; ++i) {
    lower.data[i * lower.stride + i] -= shift;
  }
  return cholesky(lower);
}

}  // namespace kinkbound::proof
