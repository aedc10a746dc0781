#pragma once

#include "model/rules/numbers.hpp"

namespace kinkbound {

/// For each run of `group` entries: u / sqrt(|u|^2 + epsilon), or if `clamped`,
/// u / max(|u|, epsilon).
struct Normalisation {
  static constexpr const char* kTitle = "a normalisation";
  Index group;
  double epsilon;
  bool clamped;

  [[nodiscard]] std::string signature() const {
    return fmt::format("{}:{}:{}", clamped ? "direction" : "normalise", group, epsilon);
  }
  [[nodiscard]] bool fits(Index size) const {
    return divides(group, size) && epsilon >= 0 && std::isfinite(epsilon);
  }
};

/// One 2-norm for each run of `group` entries.
struct Length {
  static constexpr const char* kTitle = "a 2-norm";
  Index group;

  [[nodiscard]] std::string signature() const { return fmt::format("length:{}", group); }
  [[nodiscard]] bool fits(Index size) const { return divides(group, size); }
};

namespace formulas {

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
void pull_back(const Normalisation& rule, std::span<const T> u, const double* g,
               std::span<T> back) {
  for (Index first = 0; first < std::ssize(u); first += rule.group) {
    const T length = divisor(rule, u.subspan(first, rule.group));
    const T factor = T(1.0) / length;
    T along(0.0);
    const bool turns = !rule.clamped || rough(length) > rule.epsilon;
    for (Index i = first; i < first + rule.group && turns; ++i) {
      along = along + T(g[i]) * u[i];
    }
    along = along * square(factor);
    for (Index i = first; i < first + rule.group; ++i) {
      back[i] = (T(g[i]) - u[i] * along) * factor;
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
void pull_back(const Length& rule, std::span<const T> u, const double* g, std::span<T> back) {
  for (Index first = 0; first < std::ssize(u); first += rule.group) {
    const T length = at_least(sqrt(sum_of_squares(u.subspan(first, rule.group))), 1e-150);
    for (Index i = first; i < first + rule.group; ++i) {
      back[i] = T(g[first / rule.group]) * u[i] / length;
    }
  }
}

}  // namespace formulas
}  // namespace kinkbound
