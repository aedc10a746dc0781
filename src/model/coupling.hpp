// The nodes whose values depend on several entries of their pre-activation.
//
// A node has as many values as its pre-activation has entries. Where a rule gives fewer, they come
// first, and the rest are 0.
#pragma once

#include <span>
#include <string>
#include <variant>

#include "kinkbound/graph.hpp"

namespace kinkbound {

/// value[output] = the sum of u[left] * u[right]. The terms are sorted by output.
struct Products {
  std::vector<GraphBuilder::Product> terms;
};

/// For each run of `group` entries: u / sqrt(|u|^2 + epsilon), or if `clamped`,
/// u / max(|u|, epsilon).
struct Normalisation {
  Index group;
  double epsilon;
  bool clamped;
};

/// One 2-norm for each run of `group` entries.
struct Length {
  Index group;
};

struct Softmax {
  Index group;
};

/// One value for each run of `group` entries.
struct LogSumExp {
  Index group;
};

/// From (i, f, g, o, c): sigmoid(o) tanh(sigmoid(f) c + sigmoid(i) tanh(g)).
struct LstmOutput {};

struct Coupling {
  std::variant<Products, Normalisation, Length, Softmax, LogSumExp, LstmOutput> rule;

  /// For people: "a normalisation".
  [[nodiscard]] const char* title() const;
  /// Text that no other coupling has.
  [[nodiscard]] std::string signature() const;
  /// Throws InputError for text that is no signature.
  static Coupling from_signature(std::string text);
  /// Whether a node of that size can have it.
  [[nodiscard]] bool fits(Index size) const;

  // In floating point, at the pre-activation u. All vectors have the node's size, and the result
  // may be written over any of them.
  void value(std::span<const double> u, std::span<double> result) const;
  /// J(u) du.
  void tangent(std::span<const double> u, std::span<const double> du,
               std::span<double> result) const;
  /// J(u)' g.
  void adjoint(std::span<const double> u, std::span<const double> g,
               std::span<double> result) const;
  /// The gradient in u of g' J(u) du.
  void bend(std::span<const double> u, std::span<const double> du, std::span<const double> g,
            std::span<double> result) const;
};

}  // namespace kinkbound
