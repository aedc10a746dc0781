#include "io/mat/variables.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "io/file.hpp"
#include "io/layer_names.hpp"

namespace kinkbound::io {
namespace {

constexpr size_t kMaxMatVariables = 50'000;

// Names such as leakyrelu and hardsigmoid are missing because tools differ on their constants.
constexpr std::array<std::pair<std::string_view, std::string_view>, 14> kMatActivations{
    {{"relu", "relu"},
     {"poslin", "relu"},
     {"relu6", "relu6"},
     {"tanh", "tanh"},
     {"tansig", "tanh"},
     {"sigmoid", "sigmoid"},
     {"logsig", "sigmoid"},
     {"logistic", "sigmoid"},
     {"softplus", "softplus"},
     {"satlin", "pwl:0,1:0,1,0:0"},
     {"satlins", "hardtanh"},
     {"linear", "identity"},
     {"purelin", "identity"},
     {"identity", "identity"}}};

// Empty for a name that is not known.
std::string_view known_mat_activation(std::string_view stored) {
  const std::string name = lower_case(stored);
  for (const auto& [theirs, ours] : kMatActivations) {
    if (theirs == name) {
      return ours;
    }
  }
  return {};
}

void add_mat_variable(const std::string& name, const MatArray& array, MatVariables& variables) {
  const auto is_struct = [](const MatArray& a) { return a.kind == MatArray::Kind::structure; };
  if (is_struct(array)) {
    const auto count = static_cast<size_t>(array.items.empty() ? 1 : element_count(array.shape));
    for (size_t i = 0; i < array.items.size(); ++i) {
      const std::string element =
          count == 1 ? "" : fmt::format("({})", i / (array.items.size() / count) + 1);
      add_mat_variable(fmt::format("{}{}.{}", name, element, array.items[i].name), array.items[i],
                       variables);
    }
  } else if (std::ranges::any_of(array.items, is_struct)) {
    for (size_t i = 0; i < array.items.size(); ++i) {
      add_mat_variable(fmt::format("{}{{{}}}", name, i + 1), array.items[i], variables);
    }
  } else {
    if (!variables.emplace(name, &array).second) {
      refuse("the MATLAB file has two variables named {}", in_quotes(name));
    }
    require(variables.size() <= kMaxMatVariables,
            "the MATLAB file is over the limit of {} variables and fields: save only the network",
            kMaxMatVariables);
  }
}

// False if the array holds anything but a few short texts.
bool add_mat_names(const MatArray& array, std::vector<std::string>& names) {
  constexpr Index kMostCharacters = 1 << 16;
  if (array.kind == MatArray::Kind::cell) {
    return std::ranges::all_of(array.items,
                               [&](const MatArray& item) { return add_mat_names(item, names); });
  }
  if (array.kind != MatArray::Kind::text ||
      array.numbers.size() + std::ssize(names) > kMostCharacters) {
    return false;
  }
  std::ranges::move(array.lines(), std::back_inserter(names));
  return true;
}

bool names_mat_activations(std::string_view name) {
  const std::string leaf = mat_leaf(name);
  return leaf == "act" || leaf == "acts" || leaf.find("activ") != std::string::npos ||
         leaf.starts_with("act_") || leaf.starts_with("actf") || leaf.starts_with("transferf");
}

}  // namespace

MatVariables mat_variables(const MatFile& file) {
  MatVariables variables;
  for (const MatArray& variable : file.variables) {
    add_mat_variable(std::string(variable.name), variable, variables);
  }
  return variables;
}

std::string mat_leaf(std::string_view name) { return lower_case(split_name(name).leaf); }

LazyTensor mat_tensor(const MatArray& array, std::string_view name) {
  if (!array.is_numeric()) {
    refuse("{} is {}, but a layer needs real numbers", in_quotes(name), array.description);
  }
  return {array.shape, [&array](double* out) { array.decode_to(out); }};
}

LazyTensor as_mat_bias(LazyTensor tensor) {
  const Index count = element_count(tensor.shape);
  if (std::ranges::count(tensor.shape, count) > 0) {
    tensor.shape = {count};
  }
  return tensor;
}

std::optional<std::string> take_mat_activation(MatVariables& variables, std::string_view parent,
                                               size_t hidden, size_t count,
                                               const ReadOptions& options,
                                               std::vector<std::string>& assumptions) {
  std::vector<std::string> found;
  for (const auto& [name, array] : variables) {
    const std::string_view holder = split_name(name).parent;
    if ((parent.empty() || holder.empty() || holder == parent) && names_mat_activations(name)) {
      found.push_back(name);
    }
  }
  if (found.empty()) {
    return std::nullopt;
  }
  std::vector<std::string> names;
  const bool readable =
      found.size() == 1 && add_mat_names(*variables.at(found[0]), names) &&
      (names.size() == 1 || (count > 0 && names.size() == count) || names.size() + 1 == count);
  if (!readable) {
    require(options.activation.has_value(),
            "{} is not the one list of the layers' activations, as char text: give --activation",
            in_quotes(found[0]));
    return std::nullopt;
  }
  variables.erase(found[0]);
  if (names.size() == count && hidden + 2 == count &&
      known_mat_activation(names.back()) != "identity") {
    assumptions.push_back(
        fmt::format("the output head {} is left out: results are those of the values before it",
                    in_quotes(names.back())));
  }
  const std::string& stored = names[names.size() == 1 ? 0 : hidden];
  const std::string_view known = known_mat_activation(stored);
  require(!known.empty() || options.activation,
          "{} names the activation {}, which is not known: say what it is with --activation",
          in_quotes(found[0]), in_quotes(stored));
  return known.empty() ? stored : std::string(known);
}

void note_unused_mat_variables(const MatVariables& unused, std::vector<std::string>& assumptions) {
  constexpr size_t kMostNamed = 8;
  std::string names;
  size_t named = 0;
  for (auto next = unused.begin(); next != unused.end() && named < kMostNamed; ++next) {
    names += (named++ == 0 ? "" : ", ") + in_quotes(next->first);
  }
  if (named > 0) {
    assumptions.push_back(fmt::format(
        "other variables are left out, with any scaling that they hold: {}{}", names,
        named < unused.size() ? fmt::format(" and {} more", unused.size() - named) : ""));
  }
}

}  // namespace kinkbound::io
