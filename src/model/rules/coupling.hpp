// The nodes whose values depend on several entries of their pre-activation.
//
// A node has as many values as its pre-activation has entries. Where a rule gives fewer, they come
// first, and the rest are 0.
//
// Each kind is defined in one file of this folder, by a struct and two formulas, both of which
// expect zeros where they write. `value` gives its values, and `pull_back` gives J(u)' g. What is
// proved of it is in the file of the same name in proof/couplings.
#pragma once

#include <variant>

#include "model/rules/lstm_output.hpp"
#include "model/rules/normalisation.hpp"
#include "model/rules/products.hpp"
#include "model/rules/softmax.hpp"

namespace kinkbound {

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

namespace formulas {

template <typename T>
std::vector<T> values(const Coupling& coupling, std::span<const T> u) {
  std::vector<T> z(u.size(), T(0.0));
  std::visit([&](const auto& rule) { value(rule, u, std::span(z)); }, coupling.rule);
  return z;
}

}  // namespace formulas
}  // namespace kinkbound
