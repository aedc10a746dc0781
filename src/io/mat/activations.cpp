#include "io/mat/activations.hpp"

#include <algorithm>
#include <array>

#include "io/file.hpp"
#include "io/head.hpp"
#include "io/layer_names.hpp"

namespace kinkbound::io {
namespace {

// Names such as leakyrelu and hardsigmoid are missing because tools differ on their constants.
constexpr std::array<std::pair<std::string_view, std::string_view>, 15> kMatActivations{
    {{"relu", "relu"},
     {"poslin", "relu"},
     {"relu6", "relu6"},
     {"tanh", "tanh"},
     {"tansig", "tanh"},
     {"sigmoid", "sigmoid"},
     {"logsig", "sigmoid"},
     {"logistic", "sigmoid"},
     {"softplus", "softplus"},
     {"softsign", "softsign"},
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

enum class MatRole : std::uint8_t { none, layers, output, unknown };

bool strip_word(std::string_view& text, std::initializer_list<std::string_view> words) {
  for (const std::string_view word : words) {
    if (text.starts_with(word)) {
      text.remove_prefix(word.size());
      return true;
    }
  }
  return false;
}

// A known name is [hidden or output] activation [function][s], in the usual short forms.
MatRole mat_role(std::string_view name) {
  std::string leaf = mat_leaf(name);
  const bool suggestive = leaf.find("activ") != std::string::npos || leaf.starts_with("act_") ||
                          leaf.starts_with("actf") || leaf.starts_with("transferf");
  std::erase(leaf, '_');
  std::string_view rest = leaf;
  const bool output = strip_word(rest, {"output", "out", "final", "last"});
  if (!output) {
    strip_word(rest, {"hidden"});
  }
  strip_word(rest, {"layer"});
  const bool transfer = rest.starts_with("transferf");
  const bool named = strip_word(rest, {"activation", "activ", "act", "transfer"}) &&
                     (transfer || leaf.find("transfer") == std::string::npos);
  strip_word(rest, {"function", "func", "fun", "fcn", "fn", "name", "type"});
  if (named && (rest.empty() || rest == "s")) {
    return output ? MatRole::output : MatRole::layers;
  }
  return suggestive ? MatRole::unknown : MatRole::none;
}

std::vector<std::string> mat_variables_as(MatRole role, const MatVariables& variables,
                                          std::string_view parent) {
  std::vector<std::string> found;
  for (const auto& [name, array] : variables) {
    const std::string_view holder = split_name(name).parent;
    if ((parent.empty() || holder.empty() || holder == parent) && mat_role(name) == role) {
      found.push_back(name);
    }
  }
  return found;
}

// One name for all hidden layers, one for each of them, or one for each layer. Empty if the file
// has no such list.
std::vector<std::string> take_layer_list(MatVariables& variables, std::string_view parent,
                                         size_t count, const ReadOptions& options, Notes& notes) {
  const std::vector<std::string> found = mat_variables_as(MatRole::layers, variables, parent);
  if (found.empty()) {
    const std::vector<std::string> others = mat_variables_as(MatRole::unknown, variables, parent);
    require(others.empty() || options.activation,
            "{} may name an activation, but that is not known of its name: give `activation`",
            others.empty() ? "" : in_quotes(others[0]));
    return {};
  }
  std::vector<std::string> names;
  const bool readable =
      found.size() == 1 && add_mat_names(*variables.at(found[0]), names) && !names.empty() &&
      (names.size() == 1 || (count > 0 && names.size() == count) || names.size() + 1 == count);
  if (!readable) {
    require(options.activation.has_value(),
            "{} is not the one list of the layers' activations, as char text: give `activation`",
            in_quotes(found[0]));
    return {};
  }
  variables.erase(found[0]);
  if (!options.activation) {
    notes.assume(fmt::format("the variable {} names the activation", in_quotes(found[0])));
  }
  return names;
}

std::optional<std::string> take_output_name(MatVariables& variables, std::string_view parent) {
  const std::vector<std::string> found = mat_variables_as(MatRole::output, variables, parent);
  if (found.empty()) {
    return std::nullopt;
  }
  std::vector<std::string> names;
  require(found.size() == 1 && add_mat_names(*variables.at(found[0]), names) && names.size() == 1,
          "{} is not the one name of the output's activation, as char text", in_quotes(found[0]));
  variables.erase(found[0]);
  return names[0];
}

}  // namespace

void MatActivations::apply_last(GraphModel& model) const {
  const std::string known(known_mat_activation(last));
  if (last.empty() || known == "identity") {
    return;
  }
  const bool is_head =
      known == "relu" || known == "tanh" || known == "sigmoid" || lower_case(last) == "softmax";
  // Certificates of format 1 are about two layers before any last activation.
  if (model.graph.depth() == 1 || (is_head && (model.graph.depth() > 1 || known.empty()))) {
    model.head.steps = {known.empty() ? in_quotes(last) : known};
    return;
  }
  require(!known.empty(), "the last layer has the activation {}, which is not known",
          in_quotes(last));
  model.graph = with_activations(model.graph, {Activation::named(known)});
}

MatActivations take_mat_activations(MatVariables& variables, std::string_view parent,
                                    LayerRange range, size_t count, const ReadOptions& options,
                                    Notes& notes) {
  const std::vector<std::string> names = take_layer_list(variables, parent, count, options, notes);
  const std::optional<std::string> output = take_output_name(variables, parent);
  MatActivations found;
  if (range.end == count) {
    const bool listed_last = names.size() == count;
    require(!listed_last || !output ||
                known_mat_activation(*output) == known_mat_activation(names.back()),
            "the file names two activations for its last layer: save only one");
    found.last = listed_last ? names.back() : output.value_or("");
  }
  for (size_t layer = range.first; layer + 1 < range.end && layer < range.first + names.size();
       ++layer) {
    const std::string& stored = names[names.size() == 1 ? 0 : layer];
    const std::string_view known = known_mat_activation(stored);
    require(!known.empty() || options.activation,
            "the file names the activation {}, which is not known: say what it is with "
            "`activation`",
            in_quotes(stored));
    found.hidden =
        (found.hidden ? *found.hidden + ";" : "") + (known.empty() ? stored : std::string(known));
  }
  return found;
}

}  // namespace kinkbound::io
