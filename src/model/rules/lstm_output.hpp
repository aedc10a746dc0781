#pragma once

#include "model/rules/numbers.hpp"

namespace kinkbound {

/// From (i, f, g, o, c): sigmoid(o) tanh(sigmoid(f) c + sigmoid(i) tanh(g)).
struct LstmOutput {
  static constexpr const char* kTitle = "an LSTM cell";

  [[nodiscard]] static std::string signature() { return "lstm_output"; }
  [[nodiscard]] static bool fits(Index size) { return divides(5, size); }
};

namespace formulas {

template <typename T>
void value(const LstmOutput& /*rule*/, std::span<const T> u, std::span<T> z) {
  const Index n = std::ssize(u) / 5;
  for (Index j = 0; j < n; ++j) {
    const T cell = sigmoid(u[n + j]) * u[4 * n + j] + sigmoid(u[j]) * tanh(u[2 * n + j]);
    z[j] = sigmoid(u[3 * n + j]) * tanh(cell);
  }
}

template <typename T>
void pull_back(const LstmOutput& /*rule*/, std::span<const T> u, const double* g,
               std::span<T> back) {
  const Index n = std::ssize(u) / 5;
  const T one(1.0);
  for (Index j = 0; j < n; ++j) {
    const T input = sigmoid(u[j]);
    const T forget = sigmoid(u[n + j]);
    const T fresh = tanh(u[2 * n + j]);
    const T output = sigmoid(u[3 * n + j]);
    const T shown = tanh(forget * u[4 * n + j] + input * fresh);
    const T cell = T(g[j]) * output * (one - square(shown));
    back[j] = cell * fresh * input * (one - input);
    back[n + j] = cell * u[4 * n + j] * forget * (one - forget);
    back[2 * n + j] = cell * input * (one - square(fresh));
    back[3 * n + j] = T(g[j]) * shown * output * (one - output);
    back[4 * n + j] = cell * forget;
  }
}

}  // namespace formulas
}  // namespace kinkbound
