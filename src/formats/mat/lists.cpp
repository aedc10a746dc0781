#include <algorithm>

#include "formats/containers/file.hpp"
#include "formats/mat/activations.hpp"
#include "formats/mat/variables.hpp"
#include "formats/weights/layer_names.hpp"
#include "formats/weights/numbered_layers.hpp"

namespace kinkbound::io {
namespace {

bool is_mat_list(const MatArray& array) {
  return array.kind == MatArray::Kind::cell && array.shape.size() == 2 &&
         std::ranges::min(array.shape) == 1;
}

// NumPy joins arrays of one shape into one array: of numbers or, with dtype=object, of cells.
bool is_mat_stack(const MatArray& array) {
  return array.kind == MatArray::Kind::dense ||
         (array.kind == MatArray::Kind::cell && !is_mat_list(array) &&
          std::ranges::all_of(array.items, [](const MatArray& item) {
            return item.kind == MatArray::Kind::dense && item.numbers.size() == 1;
          }));
}

/// The weights or the biases of all layers.
struct MatLayerList {
  std::string name;
  const MatArray* array;
  /// In a stack, the layers run along the first axis (NumPy) or the last (MATLAB's cat).
  bool along_last = false;

  [[nodiscard]] size_t size() const {
    if (is_mat_list(*array)) {
      return array->items.size();
    }
    return along_last ? array->shape.back() : array->shape.front();
  }

  [[nodiscard]] std::string name_of(size_t layer) const {
    return fmt::format("{}{{{}}}", name, layer + 1);
  }

  [[nodiscard]] bool has(size_t layer) const {
    return !is_mat_list(*array) || array->items[layer].kind != MatArray::Kind::empty;
  }

  [[nodiscard]] LazyTensor tensor(size_t layer) const {
    if (is_mat_list(*array)) {
      return mat_tensor(array->items[layer], name_of(layer));
    }
    Shape shape = array->shape;
    shape.erase(along_last ? shape.end() - 1 : shape.begin());
    const Index count = element_count(shape);
    const Index rows = shape[0];
    const auto first = static_cast<Index>(along_last ? layer * count : layer);
    const auto stride = static_cast<Index>(along_last ? 1 : size());
    return {shape, [stack = array, count, rows, first, stride](double* out) {
              for (Index i = 0; i < count; ++i) {
                const Index at = first + i * stride;
                out[i % rows * (count / rows) + i / rows] =
                    stack->items.empty() ? stack->numbers[at] : stack->items[at].numbers[0];
              }
            }};
  }

  void note_axis(Notes& notes) const {
    if (!is_mat_list(*array)) {
      notes.assume(fmt::format("the {} axis of {} counts the layers", along_last ? "last" : "first",
                               in_quotes(name)));
    }
  }
};

// The file's list of weights. If there are several, --layers names one as NAME{1},NAME{2}.
std::optional<MatLayerList> mat_weight_list(const MatVariables& variables, ModelRequest& request) {
  std::vector<MatLayerList> lists;
  for (const auto& [name, array] : variables) {
    const std::string leaf = mat_leaf(name);
    if ((leaf == "w" || leaf == "ws" || leaf == "weight" || leaf == "weights") &&
        (is_mat_list(*array) || (array->shape.size() == 3 && is_mat_stack(*array)))) {
      // Matrices of one shape form a chain only if they are square.
      const Shape& shape = array->shape;
      lists.push_back(
          {name, array, shape.size() == 3 && shape[0] == shape[1] && shape[1] != shape[2]});
    }
  }
  for (const MatLayerList& list : lists) {
    const std::string start = list.name + "{";
    const auto in_list = [&](const std::string& s) {
      return s.starts_with(start) && s.ends_with('}');
    };
    const auto number = [&](const std::string& s) {
      return s.substr(start.size(), s.size() - start.size() - 1);
    };
    if (std::vector<std::string> chosen = request.layers;
        !chosen.empty() && std::ranges::all_of(chosen, in_list)) {
      std::ranges::transform(chosen, chosen.begin(), number);
      request.layers = chosen;
      return list;
    }
  }
  if (lists.size() > 1) {
    refuse("the file holds {} networks, among them {} and {}: choose one, as with `layers` {}",
           lists.size(), in_quotes(lists[0].name), in_quotes(lists[1].name),
           in_quotes(lists[0].name_of(0) + "," + lists[0].name_of(1)));
  }
  return lists.empty() ? std::nullopt : std::optional(lists[0]);
}

std::optional<MatLayerList> mat_bias_list(const MatVariables& variables,
                                          const MatLayerList& weights) {
  std::optional<MatLayerList> found;
  for (const auto& [name, array] : variables) {
    const std::string leaf = mat_leaf(name);
    if ((leaf != "b" && leaf != "bs" && leaf != "bias" && leaf != "biases") ||
        split_name(name).parent != split_name(weights.name).parent ||
        array->kind == MatArray::Kind::empty) {
      continue;
    }
    if (found) {
      refuse("both {} and {} could be the biases: save only one", in_quotes(found->name),
             in_quotes(name));
    }
    require(is_mat_list(*array) || is_mat_stack(*array),
            "{} is {}, but must be a cell array with one bias for each layer", in_quotes(name),
            array->description);
    MatLayerList list{name, array, weights.along_last};
    if (list.size() != weights.size()) {
      list.along_last = !list.along_last;
    }
    require(list.size() == weights.size(),
            "{} has the shape {}, but needs one bias for each of the {} layers in {}",
            in_quotes(name), shape_text(array->shape), weights.size(), in_quotes(weights.name));
    found = list;
  }
  return found;
}

}  // namespace

std::optional<GraphModel> model_from_mat_lists(MatVariables variables,
                                               const ModelRequest& request) {
  ModelRequest chosen = request;
  const std::optional<MatLayerList> weights = mat_weight_list(variables, chosen);
  if (!weights) {
    return std::nullopt;
  }
  Notes notes;
  require_tensor_count(weights->size());
  const LayerRange range = requested_layers(weights->size(), chosen, notes);
  const std::optional<MatLayerList> biases = mat_bias_list(variables, *weights);
  NamedTensors file;
  file.implies_chain = true;
  file.omits_biases =
      weights->name == "weights" && !biases && request.layers.empty();  // LipSDP's layout
  std::vector<std::string> names;
  for (size_t layer = range.first; layer < range.end; ++layer) {
    const std::string name = names.emplace_back(weights->name_of(layer));
    LazyTensor weight = weights->tensor(layer);
    require(weight.shape.size() == 2,
            "{} has the shape {}, but must be a matrix (for a convolution, export to ONNX)",
            in_quotes(name), shape_text(weight.shape));
    file.tensors[name + ".weight"] = std::move(weight);
    if (biases && biases->has(layer)) {
      file.tensors[name + ".bias"] = as_mat_bias(biases->tensor(layer));
    }
  }
  for (const std::optional<MatLayerList>& list : {weights, biases}) {
    if (list) {
      list->note_axis(notes);
      variables.erase(list->name);
    }
  }
  std::vector<std::string> keys;
  for (size_t layer = 1; layer <= weights->size(); ++layer) {
    keys.push_back(std::to_string(layer));
  }
  const MatActivations activations = take_mat_activations(
      variables, split_name(weights->name).parent, {keys, range}, request, notes);
  file.activation = activations.hidden;
  note_unused_mat_variables(variables, notes);
  // One layer alone is no choice of layers.
  chosen.layers = names.size() > 1 ? names : std::vector<std::string>();
  GraphModel model = graph_from_tensors(file, chosen);
  activations.apply_last(model);
  return notes.added_to(std::move(model));
}

}  // namespace kinkbound::io
