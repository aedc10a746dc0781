// Interval arithmetic that rounds outwards but never across 0, so that a network whose weights make
// it monotone is proved monotone. What is not a number becomes infinite.
#pragma once

#include "proof/arithmetic/interval.hpp"
#include "proof/arithmetic/rounding.hpp"

namespace kinkbound::proof {

/// At least a * b, where 0 times infinity is 0.
inline double signed_product_above(double a, double b) {
  if (a == 0 || b == 0) {
    return 0;
  }
  const double product = a * b;
  return (a > 0) == (b > 0) || std::isnan(product) ? above(product) : smaller(above(product), 0.0);
}

inline double signed_sum_above(double a, double b) {
  const double sum = a + b;
  if (std::isnan(sum)) {
    return kUnproved;
  }
  if (a == 0 || b == 0) {
    return sum;
  }
  return sum > 0 ? above(sum) : smaller(above(sum), 0.0);
}

inline Interval interval_product(Interval a, Interval b) {
  const auto largest = [&](double first, double second) {
    return larger(
        larger(signed_product_above(first, b.low), signed_product_above(first, b.high)),
        larger(signed_product_above(second, b.low), signed_product_above(second, b.high)));
  };
  return {-largest(-a.low, -a.high), largest(a.low, a.high)};
}

inline void add_multiple(Interval& sum, double factor, Interval term) {
  sum = {
      -signed_sum_above(-sum.low, signed_product_above(-factor, factor > 0 ? term.low : term.high)),
      signed_sum_above(sum.high, signed_product_above(factor, factor > 0 ? term.high : term.low))};
}

}  // namespace kinkbound::proof
