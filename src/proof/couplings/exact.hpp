// The values of a general node at a point, to any precision.
#pragma once

#include "model/exact.hpp"
#include "model/graph.hpp"

namespace kinkbound::proof {

/// Each of `integers`, times 2^exponent, is within `radius` of an entry of the pre-activation. They
/// become the same for the values, with the radius that is returned. None if a value may not exist,
/// or is beyond 2^4096.
std::optional<Rational> pass_general_node(const GraphNode& node, std::span<mpz_class> integers,
                                          long exponent, const Rational& radius);

}  // namespace kinkbound::proof
