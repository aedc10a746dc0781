#include "lower/activation_names.hpp"

#include <algorithm>
#include <array>

namespace kinkbound::io {
namespace {

struct NamesOfOne {
  std::string_view ours;
  /// In the order of Dialect. Spaces separate several names.
  std::array<std::string_view, 6> theirs;
};

// A name is missing where it has settings, which its reader decodes. MATLAB files have no leakyrelu
// and no hardsigmoid, since the tools that write them differ on the constants.
constexpr NamesOfOne kActivationNames[] = {
    {"identity", {"", "", "", "linear", "", "linear purelin none identity"}},
    {"relu", {"Relu", "relu", "ReLU", "relu", "", "relu poslin"}},
    {"relu6", {"", "relu6", "", "", "relu6", "relu6"}},
    {"leaky_relu:0.2", {"", "", "", "", "leaky_relu", ""}},
    {"abs", {"Abs", "abs", "", "", "", ""}},
    {"hardtanh", {"", "", "", "", "hard_tanh", "satlins"}},
    {"pwl:0,1:0,1,0:0", {"", "", "", "", "", "satlin"}},
    {"hardsigmoid", {"", "hardsigmoid", "Hardsigmoid", "hard_sigmoid", "", ""}},
    {"tanh", {"Tanh", "tanh", "Tanh", "tanh", "", "tanh tansig"}},
    {"sigmoid", {"Sigmoid", "sigmoid", "Sigmoid", "sigmoid", "", "sigmoid logsig logistic"}},
    {"elu", {"", "", "", "elu", "celu", ""}},
    {"selu", {"", "selu", "SELU", "selu", "", ""}},
    {"gelu", {"", "", "", "", "gelu", ""}},
    {"silu", {"", "silu", "SiLU", "", "silu swish", ""}},
    {"softplus", {"Softplus", "", "", "softplus", "", "softplus"}},
    {"softsign", {"Softsign", "softsign", "Softsign", "softsign", "", "softsign"}},
    {"log_sigmoid", {"", "log_sigmoid", "LogSigmoid", "", "log_sigmoid", ""}},
    {"hardswish", {"HardSwish", "hardswish", "Hardswish", "", "hard_silu hard_swish", ""}},
    {"mish", {"Mish", "mish", "Mish", "", "mish", ""}},
    {"softmax", {"", "", "", "softmax softmax_v2", "", ""}},
    {"log_softmax", {"", "", "", "", "log_softmax log_softmax_v2", ""}},
    {"exp", {"Exp", "", "", "exponential", "", ""}},
    {"expm1", {"Expm1", "expm1", "", "", "", ""}},
    {"log", {"Log", "", "", "", "", ""}},
    {"log1p", {"Log1p", "log1p", "", "", "", ""}},
    {"sqrt", {"Sqrt", "", "", "", "", ""}},
    {"reciprocal", {"Reciprocal", "", "", "", "", ""}},
    {"sin", {"Sin", "", "", "", "", ""}},
    {"cos", {"Cos", "", "", "", "", ""}}};

}  // namespace

std::vector<Spelling> spellings(Dialect dialect) {
  std::vector<Spelling> found;
  for (const auto& [ours, theirs] : kActivationNames) {
    for (std::string_view rest = theirs.at(static_cast<size_t>(dialect)); !rest.empty();) {
      found.push_back({rest.substr(0, rest.find(' ')), ours});
      rest.remove_prefix(std::min(found.back().theirs.size() + 1, rest.size()));
    }
  }
  return found;
}

std::string_view activation_called(std::string_view theirs, Dialect dialect) {
  const std::vector<Spelling> all = spellings(dialect);
  const auto found = std::ranges::find(all, theirs, &Spelling::theirs);
  return found == all.end() ? std::string_view() : found->ours;
}

}  // namespace kinkbound::io
