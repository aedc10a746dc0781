#include "formats/mat/activations.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "formats/containers/file.hpp"
#include "formats/weights/layer_names.hpp"
#include "lower/activation_names.hpp"
#include "lower/head.hpp"

namespace kinkbound::io {
namespace {

// Empty for a name that is not known.
std::string_view known_mat_activation(std::string_view stored) {
  return activation_called(lower_case(stored), Dialect::matlab);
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
    std::string holder = mat_leaf(split_name(name).parent);
    std::erase(holder, '_');
    rest = holder;
    const bool in_output =
        strip_word(rest, {"output", "out", "final", "last"}) && (rest.empty() || rest == "layer");
    return output || in_output ? MatRole::output : MatRole::layers;
  }
  return suggestive ? MatRole::unknown : MatRole::none;
}

std::vector<std::string> mat_variables_as(MatRole role, const MatVariables& variables,
                                          std::string_view parent) {
  std::vector<std::string> found;
  for (const auto& [name, array] : variables) {
    const std::string_view holder = split_name(name).parent;
    const bool near = parent.empty() || holder.empty() || holder == parent ||
                      (role == MatRole::output && is_below(holder, parent));
    if (near && mat_role(name) == role) {
      found.push_back(name);
    }
  }
  return found;
}

// The key of the one layer that the variable may name the activation of: "layers(2)." for
// layers(2).activation, "2" for act2 or activation_2, "fc2" for fc2_activation.
std::optional<std::string> mat_activation_key(std::string_view name) {
  const std::string leaf = mat_leaf(name);
  const std::string holder(name.substr(0, name.size() - leaf.size()));
  if (mat_role(leaf) == MatRole::layers) {
    return holder;
  }
  const size_t number = leaf.find_last_not_of("0123456789") + 1;
  if (mat_role(leaf.substr(0, number)) == MatRole::layers) {
    return holder + leaf.substr(number);
  }
  for (size_t end = leaf.find('_'); end != std::string::npos; end = leaf.find('_', end + 1)) {
    if (mat_role(leaf.substr(end + 1)) == MatRole::layers) {
      return holder + leaf.substr(0, end);
    }
  }
  return std::nullopt;
}

class MatLayerFinder {
 public:
  MatLayerFinder(const MatLayers& layers, std::string_view parent)
      : parent_(parent.empty() ? "" : std::string(parent) + ".") {
    size_t place = 0;
    for (const std::string& key : layers.keys) {
      places_.emplace(key, place++);
    }
  }

  [[nodiscard]] std::optional<size_t> layer_of(const std::string& key) const {
    if (key == parent_ || !key.starts_with(parent_)) {
      return std::nullopt;
    }
    const size_t end = key.find_last_of("0123456789") + 1;
    const size_t start = std::string_view(key).substr(0, end).find_last_not_of("0123456789") + 1;
    for (const std::string& spelling : {key, key + ".", key.substr(start, end - start)}) {
      if (const auto found = places_.find(spelling); found != places_.end()) {
        return found->second;
      }
    }
    // An element of the layers' array that has no weights follows the one before it.
    const auto after = places_.upper_bound(key);
    if (key.ends_with(").") && after != places_.begin() &&
        std::prev(after)->first.starts_with(key.substr(0, start))) {
      return std::prev(after)->second;
    }
    return std::nullopt;
  }

 private:
  std::string parent_;
  std::map<std::string, size_t, bool (*)(std::string_view, std::string_view)> places_{
      naturally_before};
};

// For each layer, the name that is stored with it, or nothing.
std::vector<std::string> take_own_names(MatVariables& variables, std::string_view parent,
                                        const MatLayers& layers, const ReadOptions& options) {
  const MatLayerFinder finder(layers, parent);
  std::vector<std::string> own(layers.keys.size());
  for (const auto& [name, array] : MatVariables(variables)) {
    const std::optional<std::string> key = mat_activation_key(name);
    const std::optional<size_t> layer = key ? finder.layer_of(*key) : std::nullopt;
    if (!layer) {
      continue;
    }
    std::vector<std::string> names;
    if (array->kind != MatArray::Kind::empty &&
        (!add_mat_names(*array, names) || names.size() > 1)) {
      require(array->is_numeric() || (options.activation && *layer + 1 < own.size()),
              "{} is not the one name of its layer's activation, as char text", in_quotes(name));
      continue;
    }
    if (!names.empty() && !names[0].empty()) {
      const bool linear = own[*layer].empty() || known_mat_activation(own[*layer]) == "identity";
      require(linear || known_mat_activation(names[0]) == "identity",
              "{} is a second activation of its layer: save only one", in_quotes(name));
      own[*layer] = linear ? names[0] : own[*layer];
    }
    variables.erase(name);
  }
  return own;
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
  // An element of an array of structs is about one layer, which is not among those read.
  const std::string_view holder = split_name(found[0]).parent;
  std::vector<std::string> names;
  const bool readable =
      found.size() == 1 && (holder == parent || !holder.ends_with(')')) &&
      add_mat_names(*variables.at(found[0]), names) && !names.empty() &&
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
    model.head.steps = {!known.empty() ? known : (is_head ? "softmax" : in_quotes(last))};
    return;
  }
  require(!known.empty(), "the last layer has the activation {}, which is not known",
          in_quotes(last));
  model.graph = with_head(model.graph, {known});
}

MatActivations take_mat_activations(MatVariables& variables, std::string_view parent,
                                    const MatLayers& layers, const ReadOptions& options,
                                    Notes& notes) {
  const size_t count = layers.complete ? layers.keys.size() : 0;
  const LayerRange range = layers.range;
  const std::vector<std::string> own = take_own_names(variables, parent, layers, options);
  const std::vector<std::string> names = take_layer_list(variables, parent, count, options, notes);
  const std::optional<std::string> output = take_output_name(variables, parent);
  MatActivations found;
  if (range.end == count) {
    for (const std::string& name :
         {own.back(), names.size() == count ? names.back() : "", output.value_or("")}) {
      require(name.empty() || found.last.empty() ||
                  known_mat_activation(name) == known_mat_activation(found.last),
              "the file names two activations for its last layer: save only one");
      found.last = name.empty() ? found.last : name;
    }
  }
  std::vector<std::string> hidden;
  for (size_t layer = range.first; layer + 1 < range.end; ++layer) {
    if (own[layer].empty() && names.empty()) {
      return found;
    }
    const std::string& stored =
        own[layer].empty() ? names[names.size() == 1 ? 0 : layer] : own[layer];
    const std::string_view known = known_mat_activation(stored);
    require(!known.empty() || options.activation,
            "the file names the activation {}, which is not known: say what it is with "
            "`activation`",
            in_quotes(stored));
    hidden.push_back(known.empty() ? stored : std::string(known));
  }
  if (std::ranges::adjacent_find(hidden, std::not_equal_to()) == hidden.end()) {
    hidden.resize(std::min<size_t>(hidden.size(), 1));
  }
  if (!hidden.empty()) {
    found.hidden = fmt::format("{}", fmt::join(hidden, ";"));
  }
  return found;
}

}  // namespace kinkbound::io
