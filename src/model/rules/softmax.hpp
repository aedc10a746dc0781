#pragma once

#include <vector>

#include "model/rules/numbers.hpp"

namespace kinkbound {

struct Softmax {
  static constexpr const char* kTitle = "a softmax";
  Index group;

  [[nodiscard]] std::string signature() const { return fmt::format("softmax:{}", group); }
  [[nodiscard]] bool fits(Index size) const { return divides(group, size); }
};

/// One value for each run of `group` entries.
struct LogSumExp {
  static constexpr const char* kTitle = "a log-sum-exp";
  Index group;

  [[nodiscard]] std::string signature() const { return fmt::format("log_sum_exp:{}", group); }
  [[nodiscard]] bool fits(Index size) const { return divides(group, size); }
};

namespace formulas {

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
void pull_back(const Softmax& rule, std::span<const T> u, const double* g, std::span<T> back) {
  value(rule, u, back);
  for (Index first = 0; first < std::ssize(u); first += rule.group) {
    T mean(0.0);
    for (Index i = first; i < first + rule.group; ++i) {
      mean = mean + T(g[i]) * back[i];
    }
    for (Index i = first; i < first + rule.group; ++i) {
      back[i] = back[i] * (T(g[i]) - mean);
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
void pull_back(const LogSumExp& rule, std::span<const T> u, const double* g, std::span<T> back) {
  value(Softmax{rule.group}, u, back);
  for (Index i = 0; i < std::ssize(u); ++i) {
    back[i] = back[i] * T(g[i / rule.group]);
  }
}

}  // namespace formulas
}  // namespace kinkbound
