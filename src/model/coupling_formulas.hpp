// The value of each coupling, written once for every kind of number: doubles, numbers that carry
// derivatives, and enclosures. A number is made from a double, and has + - * /, `square`, `sqrt`,
// `exp`, `log`, `tanh`, `sigmoid`, `at_least` a double, and `rough`, a double near it.
#pragma once

#include <algorithm>
#include <cmath>

#include "model/coupling.hpp"

namespace kinkbound::formulas {

using std::exp;
using std::log;
using std::sqrt;
using std::tanh;
inline double square(double x) { return x * x; }
inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
inline double at_least(double x, double least) { return x < least ? least : x; }
inline double rough(double x) { return x; }

template <typename T>
T sum_of_squares(std::span<const T> u) {
  T sum(0.0);
  for (const T& entry : u) {
    sum = sum + square(entry);
  }
  return sum;
}

template <typename T>
T divisor(const Normalisation& rule, std::span<const T> u) {
  const T squares = sum_of_squares(u);
  return rule.clamped ? at_least(sqrt(squares), rule.epsilon) : sqrt(squares + T(rule.epsilon));
}

/// The entry that is taken off all of them before `exp`, so that nothing overflows.
template <typename T>
const T& highest(std::span<const T> u) {
  return *std::ranges::max_element(u, {}, [](const T& entry) { return rough(entry); });
}

/// Writes exp(u - highest(u)), and returns its sum.
template <typename T>
T shifted_powers(std::span<const T> u, std::span<T> powers) {
  const T& shift = highest(u);
  T sum(0.0);
  for (size_t i = 0; i < u.size(); ++i) {
    powers[i] = &u[i] == &shift ? T(1.0) : exp(u[i] - shift);
    sum = sum + powers[i];
  }
  return sum;
}

// Each writes the values that it has, and expects zeros in `z`.

template <typename T>
void value(const Products& rule, std::span<const T> u, std::span<T> z) {
  for (const auto& [output, left, right] : rule.terms) {
    z[output] = z[output] + (left == right ? square(u[left]) : u[left] * u[right]);
  }
}

template <typename T>
void value(const Normalisation& rule, std::span<const T> u, std::span<T> z) {
  for (Index first = 0; first < std::ssize(u); first += rule.group) {
    const T factor = T(1.0) / divisor(rule, u.subspan(first, rule.group));
    for (Index i = first; i < first + rule.group; ++i) {
      z[i] = u[i] * factor;
    }
  }
}

template <typename T>
void value(const Length& rule, std::span<const T> u, std::span<T> z) {
  for (Index first = 0; first < std::ssize(u); first += rule.group) {
    z[first / rule.group] = sqrt(sum_of_squares(u.subspan(first, rule.group)));
  }
}

template <typename T>
void value(const Softmax& rule, std::span<const T> u, std::span<T> z) {
  for (Index first = 0; first < std::ssize(u); first += rule.group) {
    const std::span<T> shares = z.subspan(first, rule.group);
    const T factor = T(1.0) / shifted_powers(u.subspan(first, rule.group), shares);
    for (T& share : shares) {
      share = share * factor;
    }
  }
}

template <typename T>
void value(const LogSumExp& rule, std::span<const T> u, std::span<T> z) {
  std::vector<T> powers(rule.group, T(0.0));
  for (Index first = 0; first < std::ssize(u); first += rule.group) {
    const std::span<const T> run = u.subspan(first, rule.group);
    z[first / rule.group] = highest(run) + log(shifted_powers(run, std::span(powers)));
  }
}

template <typename T>
void value(const LstmOutput& /*rule*/, std::span<const T> u, std::span<T> z) {
  const Index n = std::ssize(u) / 5;
  for (Index j = 0; j < n; ++j) {
    const T cell = sigmoid(u[n + j]) * u[4 * n + j] + sigmoid(u[j]) * tanh(u[2 * n + j]);
    z[j] = sigmoid(u[3 * n + j]) * tanh(cell);
  }
}

template <typename T>
std::vector<T> values(const Coupling& coupling, std::span<const T> u) {
  std::vector<T> z(u.size(), T(0.0));
  std::visit([&](const auto& rule) { value(rule, u, std::span(z)); }, coupling.rule);
  return z;
}

}  // namespace kinkbound::formulas
