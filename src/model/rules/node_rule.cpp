#include "model/rules/node_rule.hpp"

namespace kinkbound {

NodeRule::NodeRule(std::vector<Activation> activations) {
  if (!activations.empty()) {
    kind_ = Units{std::move(activations)};
  }
}

NodeRule::NodeRule(Coupling coupling)
    : kind_(std::make_shared<const Coupling>(std::move(coupling))) {}

bool NodeRule::is_general() const {
  return visit([](Affine) { return false; },
               [](const Units& own) {
                 return std::ranges::any_of(own.activations, &Activation::is_elementary);
               },
               [](const Coupling&) { return true; });
}

bool NodeRule::has_kinks() const {
  return units() != nullptr &&
         std::ranges::any_of(units()->activations, &Activation::is_piecewise_linear);
}

bool NodeRule::is_relu() const {
  static const Activation relu;
  return units() != nullptr && units()->activations.size() == 1 && (*units())[0] == relu;
}

std::string NodeRule::signature() const {
  return visit([](Affine) { return std::string(); },
               [](const Units& own) {
                 std::string text;
                 for (const Activation& activation : own.activations) {
                   text += " " + activation.name();
                 }
                 return text;
               },
               [](const Coupling& own) { return " " + own.signature(); });
}

bool NodeRule::operator==(const NodeRule& other) const {
  return visit([&](Affine) { return other.is_affine(); },
               [&](const Units& own) {
                 return other.units() != nullptr && own.activations == other.units()->activations;
               },
               [&](const Coupling& own) {
                 return other.coupling() != nullptr &&
                        own.signature() == other.coupling()->signature();
               });
}

}  // namespace kinkbound
