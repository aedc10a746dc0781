// What a node does to its pre-activation. A rule is of one of three kinds, and code that may meet
// them all goes through `visit`, which does not compile unless it handles each.
#pragma once

#include <memory>
#include <vector>

#include "base/overloaded.hpp"
#include "kinkbound/activation.hpp"
#include "model/rules/coupling.hpp"

namespace kinkbound {

/// The values are the pre-activation itself.
struct Affine {};

/// Each entry passes through an activation of its own.
struct Units {
  /// One for all entries, or one for each.
  std::vector<Activation> activations;

  const Activation& operator[](Index unit) const {
    return activations[activations.size() == 1 ? 0 : unit];
  }
};

class NodeRule {
 public:
  NodeRule() = default;
  /// With no activations it is affine.
  NodeRule(std::vector<Activation> activations);                          // NOLINT: implicit
  NodeRule(const Activation& activation) : kind_(Units{{activation}}) {}  // NOLINT: implicit
  NodeRule(Coupling coupling);                                            // NOLINT: implicit

  /// Calls the one of `cases` that takes this rule's kind: Affine, Units or Coupling.
  template <typename... Cases>
  decltype(auto) visit(Cases... cases) const {
    const Overloaded handle{cases...};
    return std::visit(Overloaded{[&](const Shared& shared) { return handle(*shared); },
                                 [&](const auto& kind) { return handle(kind); }},
                      kind_);
  }

  [[nodiscard]] bool is_affine() const { return std::holds_alternative<Affine>(kind_); }
  /// These are null for a rule of another kind.
  [[nodiscard]] const Units* units() const { return std::get_if<Units>(&kind_); }
  [[nodiscard]] const Coupling* coupling() const {
    const Shared* shared = std::get_if<Shared>(&kind_);
    return shared != nullptr ? shared->get() : nullptr;
  }

  /// Whether it is a coupling or has an elementary function. Only some methods take those.
  [[nodiscard]] bool is_general() const;
  /// Whether any entry has a piecewise-linear activation.
  [[nodiscard]] bool has_kinks() const;
  /// Whether all entries share ReLU.
  [[nodiscard]] bool is_relu() const;
  /// Text that no other rule has. Each activation's name or the coupling's follows a space.
  [[nodiscard]] std::string signature() const;
  bool operator==(const NodeRule& other) const;

 private:
  /// A product can have millions of terms, and nodes are copied often.
  using Shared = std::shared_ptr<const Coupling>;

  std::variant<Affine, Units, Shared> kind_;
};

}  // namespace kinkbound
