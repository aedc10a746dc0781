#include "proof/canon/move_unit.hpp"

#include <cmath>

#include "proof/arithmetic/rounding.hpp"

namespace kinkbound::proof {

// A fused multiply-add rounds each coefficient of e once, which `affine_extent` allows for.
ValueChange move_residual(const Network& network, const Domain& domain, const UnitMove& move) {
  const auto [from, onto, factor] = move;
  Vector row(network.inputs());
  for (Index k = 0; k < row.size(); ++k) {
    row[k] = std::fma(-factor, network.hidden_weight(onto, k), network.hidden_weight(from, k));
  }
  const double bias = std::fma(-factor, network.hidden_bias[onto], network.hidden_bias[from]);
  return affine_extent(domain, row.data(), row.size(), bias);
}

ValueChange move_unit(const Network& network, const Domain& domain, const UnitMove& move,
                      Network& moved) {
  const auto [from, onto, factor] = move;
  const double sign = factor < 0 ? -1 : 1;
  const Vector before = network.output_weight.col(from);
  const Vector after = std::abs(factor) * before;
  moved.hidden_weight.row(from) = sign * network.hidden_weight.row(onto);
  moved.hidden_bias[from] = sign * network.hidden_bias[onto];
  moved.output_weight.col(from) = after;

  ValueChange change;
  change.add(move_residual(network, domain, move), norm_above(before.data(), before.size()));
  // The new output weights were rounded once, and multiply at most |z'|.
  change.add(affine_extent(domain, &network.hidden_weight(onto, 0), network.inputs(),
                           network.hidden_bias[onto]),
             chain_error(1) * norm_above(after.data(), after.size()));
  return change;
}

}  // namespace kinkbound::proof
