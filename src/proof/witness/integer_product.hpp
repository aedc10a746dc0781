// Exact products of a linear step with long integers.
#pragma once

#include "model/exact.hpp"
#include "model/linear_operator.hpp"

namespace kinkbound::proof {

/// integers * 2^exponent.
struct ScaledIntegers {
  std::vector<mpz_class> integers;
  long exponent = 0;
};

/// step * vectors, with no rounding. The integers are the entries of `count` vectors, row by row.
ScaledIntegers integer_product(const LinearOperator& step, const ScaledIntegers& vectors,
                               Index count);

/// sum += terms, each rounded down to the sum's exponent. False if that dropped a bit.
bool add_rounded_down(ScaledIntegers& sum, ScaledIntegers terms);

}  // namespace kinkbound::proof
