#include "formats/torch_export/idioms.hpp"

#include <cmath>

namespace kinkbound::io::exported {
namespace {

constexpr std::string_view kAtenPrefix = "torch.ops.aten.";

/// NaN for an argument that is no number.
double number_in(const Json& argument) {
  const bool is_number = argument.contains("as_float") || argument.contains("as_int");
  if (is_number && argument.front() == "-Infinity") {
    return -HUGE_VAL;
  }
  return is_number && argument.front().is_number() ? argument.front().get<double>() : NAN;
}

}  // namespace

Idioms::Idioms(const Json& graph) {
  for (const Json& node : graph.at("nodes")) {
    const auto& target = node.at("target").get_ref<const std::string&>();
    // After a write in place, one name may stand for two values.
    if (target.find("_.") != std::string::npos) {
      makers_.clear();
      return;
    }
    if (node.at("outputs").size() == 1) {
      makers_[node.at("outputs").at(0)] = &node;
    }
  }
}

Idioms::Operands Idioms::made_by(const Json& value, std::string_view target, size_t count) const {
  Operands operands(count);
  const auto found = makers_.find(value);
  if (found == makers_.end() ||
      found->second->at("target") != std::string(kAtenPrefix) + std::string(target)) {
    return operands;
  }
  // Only the makers of constants have further arguments that change no value.
  const Json& inputs = found->second->at("inputs");
  if (inputs.size() == count || target == "scalar_tensor.default") {
    for (size_t k = 0; k < count; ++k) {
      operands[k] = inputs.at(k).at("arg");
    }
  }
  return operands;
}

bool Idioms::is(const Json& value, std::string_view target, const Json& x, double number) const {
  const Operands operands = made_by(value, target, 2);
  return operands[0] == x && number_in(operands[1]) == number;
}

std::optional<Idiom> Idioms::choice_above(const Operands& choice) const {
  const Operands test = made_by(choice[0], "gt.Scalar", 2);
  const Json& x = test[0];
  const double limit = number_in(test[1]);
  const Operands product = made_by(choice[2], "mul.Tensor", 2);
  if (limit == 0 && choice[1] == x && product[1] == x) {
    return Idiom{"_prelu_kernel", {x, product[0]}};
  }
  const auto is_softplus = [&](const Json& value) {
    return !x.is_null() && made_by(made_by(value, "log1p.default", 1)[0], "exp.default", 1)[0] == x;
  };
  if (choice[1] == x && is_softplus(choice[2])) {
    return Idiom{"softplus", {x, {{"as_int", 1}}, test[1]}};
  }
  const Operands quotient = made_by(choice[2], "div.Tensor", 2);
  if (is_softplus(quotient[0]) && is(x, "mul.Tensor", choice[1], number_in(quotient[1]))) {
    return Idiom{"softplus", {choice[1], quotient[1], test[1]}};
  }
  const Operands below = made_by(choice[2], "where.self", 3);
  if (limit >= 0 && is(choice[1], "sub.Tensor", x, limit) && is(below[0], "lt.Scalar", x, -limit) &&
      is(below[1], "add.Tensor", x, limit) &&
      number_in(made_by(below[2], "scalar_tensor.default", 1)[0]) == 0) {
    return Idiom{"softshrink", {x, test[1]}};
  }
  return std::nullopt;
}

/// Attention gives zeros for a row that is masked throughout, and such a row is refused anyway.
bool Idioms::guards_softmax(const Operands& choice) const {
  const Operands softmax = made_by(choice[2], "_softmax.default", 3);
  const Operands any = made_by(made_by(choice[0], "logical_not.default", 1)[0], "any.dim", 3);
  return any[1] == softmax[1] &&
         is(made_by(any[0], "logical_not.default", 1)[0], "eq.Scalar", softmax[0], -HUGE_VAL);
}

std::optional<Idiom> Idioms::ending_in(const Json& node) const {
  if (node.at("outputs").size() != 1) {
    return std::nullopt;
  }
  const Json& result = node.at("outputs").at(0);
  const Operands choice = made_by(result, "where.self", 3);
  if (choice[0].is_null() || makers_.at(result) != &node) {
    return std::nullopt;
  }
  return guards_softmax(choice) ? Idiom{"alias", {choice[2]}} : choice_above(choice);
}

}  // namespace kinkbound::io::exported
