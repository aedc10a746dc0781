// Maxima and minima that keep a NaN. Those of the standard library and of Eigen drop one, and with
// it the evidence that a bound has overflowed, so `./dev lint` allows none of them in proofs.
#pragma once

#include <Eigen/Core>
#include <type_traits>

namespace kinkbound::proof {

template <typename T>
constexpr T larger(const T& a, const std::type_identity_t<T>& b) {
  return a < b || b != b ? b : a;  // NOLINT(misc-redundant-expression)
}

template <typename T>
constexpr T smaller(const T& a, const std::type_identity_t<T>& b) {
  return b < a || b != b ? b : a;  // NOLINT(misc-redundant-expression)
}

template <typename Entries>
auto largest_entry(const Eigen::DenseBase<Entries>& entries) {
  return entries.template maxCoeff<Eigen::PropagateNaN>();
}

}  // namespace kinkbound::proof
