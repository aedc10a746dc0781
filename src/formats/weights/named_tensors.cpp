#include "formats/weights/named_tensors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "formats/chain.hpp"
#include "formats/containers/file.hpp"
#include "formats/finish.hpp"
#include "formats/policy/stored_normaliser.hpp"
#include "formats/weights/layer_names.hpp"
#include "formats/weights/layers.hpp"

namespace kinkbound::io {
namespace {

constexpr size_t kMaxTensors = 200'000;

Matrix layer_weight(const NamedTensors& file, const Layer& layer, Notes& notes) {
  Matrix stored =
      decoded_matrix(file, layer.weight_name, layer.weight_shape[0], layer.weight_shape[1], notes);
  if (layer.transposed) {
    return stored.transpose();
  }
  return stored;
}

Vector layer_bias(const NamedTensors& file, const Layer& layer, Notes& notes) {
  if (layer.bias_name.empty()) {
    return Vector::Zero(layer.outputs());
  }
  return decoded_matrix(file, layer.bias_name, layer.outputs(), 1, notes);
}

void note_missing_biases(const std::vector<Layer>& layers, Notes& notes) {
  std::vector<std::string> names;
  for (const Layer& layer : layers) {
    if (layer.bias_name.empty()) {
      names.push_back(in_quotes(layer.prefix));
    }
  }
  if (names.size() > 2) {
    notes.assume(fmt::format("{} have no bias in the file: taken as zero", listed(names, 4)));
    return;
  }
  for (const std::string& name : names) {
    notes.assume(name + " has no bias in the file: taken as zero");
  }
}

std::vector<Activation> listed_activations(std::string_view names, Notes& notes) {
  std::vector<Activation> activations;
  for (size_t start = 0; start <= names.size();) {
    const size_t end = std::min(names.find(';', start), names.size());
    const std::string_view name = names.substr(start, end - start);
    activations.push_back(Activation::named(name));
    if (activations.back() == Activation::leaky_relu(0.01) && name.find(':') == std::string::npos) {
      notes.guess("0.01 as the slope of leaky_relu",
                  "give `activation` leaky_relu:SLOPE, since the file names none (PyTorch's "
                  "default is 0.01, and Keras's 0.2)");
    }
    start = end + 1;
  }
  return activations;
}

std::vector<Activation> chosen_activations(const NamedTensors& file, const ReadOptions& options,
                                           Notes& notes) {
  if (options.activation) {
    if (file.activation && *file.activation != options.activation->name()) {
      notes.assume(fmt::format("activation {} as asked, where the file says {}",
                               options.activation->name(), in_quotes(*file.activation)));
    }
    return {*options.activation};
  }
  if (file.activation) {
    return listed_activations(*file.activation, notes);
  }
  notes.guess("ReLU as the activation",
              "give `activation`, such as relu or tanh, since the file names no activation");
  return {Activation()};
}

// The biases decide which units are active together, and so change the constant.
void note_omitted_biases(size_t layers, Notes& notes) {
  std::vector<size_t> numbers(layers);
  std::iota(numbers.begin(), numbers.end(), 1);
  notes.guess("zero for the biases that LipSDP's export leaves out",
              fmt::format("give `layers` {} to confirm that there are none, or save them beside "
                          "the weights as b",
                          fmt::join(numbers, ",")));
}

void share_out_activations(std::vector<Activation> activations, std::span<DenseLayer> hidden) {
  if (hidden.size() == 1) {
    hidden[0].activations = std::move(activations);
    return;
  }
  Index units = 0;
  for (const DenseLayer& layer : hidden) {
    units += layer.weight.rows();
  }
  const Index count = std::ssize(activations);
  require(count == 1 || count == std::ssize(hidden) || count == units,
          "the file names {} activations for {} hidden layers of {} units in all: give "
          "`activation`",
          count, hidden.size(), units);
  auto next = activations.begin();
  for (DenseLayer& layer : hidden) {
    const Index taken = count == units ? layer.weight.rows() : 1;
    layer.activations.assign(next, next + taken);
    next += count == 1 ? 0 : taken;
  }
}

}  // namespace

void require_tensor_count(size_t count) {
  require(count <= kMaxTensors, "the file is over the limit of {} tensors", kMaxTensors);
}

Vector flat_values(const LazyTensor& tensor) {
  Vector values(element_count(tensor.shape));
  tensor.decode_to(values.data());
  return values;
}

Matrix decoded_matrix(const NamedTensors& file, const std::string& name, Index rows, Index cols,
                      Notes& notes) {
  const LazyTensor& tensor = file.tensors.at(name);
  const auto count = static_cast<size_t>(element_count(tensor.shape));
  Matrix matrix(rows, cols);
  tensor.decode_to(matrix.data());
  require_finite_values({matrix.data(), count}, "tensor " + in_quotes(name));
  if (!tensor.origin.empty()) {
    notes.assume(fmt::format("{} {}", in_quotes(name), tensor.origin));
  }
  if (!tensor.guess.empty()) {
    notes.guess(tensor.guess, "remove it before saving, or export to ONNX");
  }
  return matrix;
}

GraphModel graph_from_tensors(const NamedTensors& file, const ModelRequest& request) {
  Notes notes;
  const Layout layout = find_layout(policy::without_normalisers(file), request, notes);
  const size_t hidden = layout.layers.size() - 1;
  if (hidden == 0 && (request.activation || file.activation)) {
    notes.assume("one layer has no hidden activation: to add one after it, use `head` NAME");
  }
  std::vector<Activation> activations =
      hidden > 0 ? chosen_activations(file, request, notes) : std::vector{Activation()};
  if (file.omits_biases && hidden > 0) {
    note_omitted_biases(layout.layers.size(), notes);
  }
  if (request.purpose != Purpose::certificate) {
    require_nothing_open(notes.guesses);  // before the weights are decoded
  }
  note_missing_biases(layout.layers, notes);
  std::vector<DenseLayer> layers;
  for (const Layer& layer : layout.layers) {
    layers.push_back(
        {layer.prefix, layer_weight(file, layer, notes), layer_bias(file, layer, notes)});
  }
  share_out_activations(std::move(activations), std::span(layers).first(hidden));
  Matrix skip;
  if (layout.skip) {
    skip = layer_weight(file, *layout.skip, notes);
    if (!layout.skip->bias_name.empty()) {
      layers.back().bias += layer_bias(file, *layout.skip, notes);
    }
  }
  GraphModel model = notes.added_to(GraphModel(chain_graph(std::move(layers), std::move(skip))));
  policy::apply_stored_normaliser(model, file, layout.layers[0].prefix, request);
  return model;
}

Model model_from_tensors(const NamedTensors& file, const ReadOptions& options) {
  ModelRequest request = options;
  request.two_layers = true;
  return two_layer_model(finish_model(graph_from_tensors(file, request), request));
}

}  // namespace kinkbound::io
