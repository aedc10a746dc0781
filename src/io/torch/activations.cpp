#include "io/torch/activations.hpp"

#include <cmath>

#include "io/file.hpp"
#include "io/layer_names.hpp"

namespace kinkbound::io {
namespace {

Activation torch_gelu(const Pickle& pickle, const Pickled& module) {
  const Pickled* form = pickle.attribute(module, "approximate");
  if (form == nullptr || form->text == "none") {
    return Activation::named("gelu");
  }
  require(form->text == "tanh", "GELU has the unknown approximation {}", in_quotes(form->text));
  return Activation::named("gelu_tanh");
}

}  // namespace

std::string torch_nn_class(const Pickled& module) {
  const std::string name = python_name(module);
  const bool known =
      name.starts_with("torch.nn.modules.") || name.starts_with("torch.nn.parallel.");
  return known ? std::string(split_name(name).leaf) : "";
}

double module_number(const Pickle& pickle, const Pickled& module, std::string_view name) {
  const Pickled* value = pickle.attribute(module, name);
  if (value != nullptr && value->kind == Pickled::Kind::integer) {
    return static_cast<double>(value->integer);
  }
  require(value != nullptr && value->kind == Pickled::Kind::real && std::isfinite(value->real),
          "the '{}' of {} is no finite Python number: set it with float(), or export to ONNX", name,
          in_quotes(python_name(module)));
  return value->real;
}

std::optional<Activation> module_activation(const Pickle& pickle, const Pickled& module) {
  const std::string type = torch_nn_class(module);
  const auto number = [&](std::string_view name) { return module_number(pickle, module, name); };
  if (type == "ReLU" || type == "Tanh" || type == "Sigmoid" || type == "SiLU" ||
      type == "Hardsigmoid" || type == "Softsign") {
    return Activation::named(type);
  }
  if (type == "LeakyReLU") {
    return Activation::leaky_relu(number("negative_slope"));
  }
  if (type == "RReLU") {
    return Activation::leaky_relu((number("lower") + number("upper")) / 2);
  }
  if (type == "Hardtanh" || type == "ReLU6") {
    return Activation::piecewise_linear({number("min_val"), number("max_val")}, {0, 1, 0},
                                        number("min_val"));
  }
  if (type == "Softshrink" && number("lambd") > 0) {
    return Activation::piecewise_linear({-number("lambd"), number("lambd")}, {1, 0, 1});
  }
  if (type == "Threshold" && number("threshold") == number("value")) {
    return Activation::piecewise_linear({number("value")}, {0, 1}, number("value"));
  }
  if (type == "ELU" || (type == "CELU" && number("alpha") == 1)) {
    return Activation::elu(number("alpha"));
  }
  if (type == "Softplus" && number("beta") == 1 && number("threshold") >= 20) {
    return Activation::named(type);
  }
  return type == "GELU" ? std::optional(torch_gelu(pickle, module)) : std::nullopt;
}

std::optional<ScaledActivation> scaled_module_activation(const Pickle& pickle,
                                                         const Pickled& module) {
  const std::string type = torch_nn_class(module);
  const auto number = [&](std::string_view name) { return module_number(pickle, module, name); };
  if (type == "SELU") {
    return ScaledActivation{1, Activation::elu(1.6732632423543772), 1.0507009873554805};
  }
  if (type == "CELU" && number("alpha") > 0 && number("alpha") != 1) {
    return ScaledActivation{1 / number("alpha"), Activation::elu(), number("alpha")};
  }
  if (type == "Softplus" && number("beta") > 0 && number("beta") != 1 &&
      number("threshold") >= 20) {
    return ScaledActivation{number("beta"), Activation::named(type), 1 / number("beta")};
  }
  return std::nullopt;
}

}  // namespace kinkbound::io
