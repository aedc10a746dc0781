#include "formats/keras/keras.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "formats/containers/file.hpp"
#include "formats/containers/python_json.hpp"
#include "formats/keras/calls.hpp"
#include "formats/keras/weights_alone.hpp"
#include "lower/joined.hpp"

namespace kinkbound::io::keras {
namespace {

/// An entry of a dictionary has its key, and any other input or output its layer's name. Where a
/// layer gives several outputs, the later ones are NAME:1, NAME:2 and so on.
std::vector<std::string> end_names(const Json& model, const char* key) {
  std::vector<std::string> names;
  std::map<std::string, int> counts;
  for (const Reference& end : ends_of(model, key)) {
    const std::string& name = end.key.empty() ? end.layer : end.key;
    const int earlier = counts[name]++;
    names.push_back(earlier == 0 ? name : fmt::format("{}:{}", name, earlier));
  }
  return names;
}

std::string quoted_list(std::vector<std::string> names) {
  std::ranges::transform(names, names.begin(), in_quotes);
  return fmt::format("{}", fmt::join(names, ", "));
}

/// An output also answers to the name of its layer.
size_t chosen_output(const Json& model, const std::string& output) {
  const bool chain = is_sequential(model);
  const std::vector<std::string> names =
      chain ? std::vector{name_of(layers_of(model).back())} : end_names(model, "output_layers");
  const std::vector<Reference> ends =
      chain ? std::vector<Reference>() : ends_of(model, "output_layers");
  const auto by_layer = std::ranges::find(ends, output, &Reference::layer);
  const auto by_name = std::ranges::find(names, output);
  require(output.empty() ? names.size() == 1 : by_layer != ends.end() || by_name != names.end(),
          "the Keras model's outputs are {}: choose one with `graph_output`", quoted_list(names));
  if (output.empty()) {
    return 0;
  }
  return by_layer != ends.end() ? by_layer - ends.begin() : by_name - names.begin();
}

/// A Sequential with no Input of its own takes the inputs of the model that it starts with.
std::vector<std::string> input_names(const Json& model) {
  const Json* first = &model;
  while (is_sequential(*first)) {
    first = &layers_of(*first)[0];
  }
  return is_model(*first) ? end_names(*first, "input_layers") : std::vector{name_of(*first)};
}

GraphModel with_outputs(Context& context, const KeyedTensors& outputs, const ReadOptions& options) {
  shaped::TensorGraph& graph = context.graph;
  if (outputs.size() == 1 && context.next_state.empty()) {
    return graph.finish(outputs[0].tensor, true);
  }
  std::vector<Tensor> flat;
  Shape sizes;
  for (const KeyedTensor& output : outputs) {
    require(options.head != "drop" || outputs.size() == 1,
            "a Keras model's head is left out only where `graph_output` names one output");
    flat.push_back(shaped::reshaped(output.tensor, {-1}));
    sizes.push_back(flat.back().shape[0]);
  }
  flat.insert(flat.end(), context.next_state.begin(), context.next_state.end());
  GraphModel model = graph.finish_whole(graph.concatenate(flat, 0));
  model.state.size = model.graph.outputs() - std::reduce(sizes.begin(), sizes.end());
  model.output_names = entry_names(output_list(options.graph_output), sizes);
  return model;
}

// NOLINTNEXTLINE(misc-no-recursion): once more, when the size of the state is known
GraphModel read_described(const Json& model, const Weights& weights, std::string_view version,
                          bool theano, const ReadOptions& options, Index state = 0) {
  require(!version.starts_with("0.") && !version.starts_with("1."),
          "this file is from Keras {}: load it in Keras 2, and save it again", in_quotes(version));
  require(
      is_model(model) && (model.at("config").is_array() || model.at("config").contains("layers")),
      "the Keras model is a subclass, whose code is not in the file: export it to ONNX");
  require_readable(model);
  const std::vector<Shape> shapes = input_shapes(model, options.input_shape);
  Shape sizes;
  std::ranges::transform(shapes, std::back_inserter(sizes), shaped::entry_count);
  const Index observed = std::reduce(sizes.begin(), sizes.end());
  Context context{shaped::TensorGraph(observed + state), std::string(version), theano, observed};
  shaped::TensorGraph& graph = context.graph;
  KeyedTensors inputs;
  Index first = 0;
  for (const Shape& shape : shapes) {
    const Index end = first + shaped::entry_count(shape);
    inputs.push_back({shaped::reshaped(graph.slice(graph.input(), 0, first, end), shape)});
    first = end;
  }
  if (shapes.size() > 1) {
    graph.assume(
        fmt::format("the inputs {} are joined in that order", quoted_list(input_names(model))));
  }
  std::vector<size_t> chosen;
  for (const std::string& name : output_list(options.graph_output)) {
    chosen.push_back(chosen_output(model, name));
  }
  const KeyedTensors outputs = call_model(context, model, weights, std::move(inputs), chosen);
  require(outputs.size() == chosen.size(), "the Sequential ends in a model with several outputs");
  if (state == 0 && context.next_state_input > observed) {
    return read_described(model, weights, version, theano, options,
                          context.next_state_input - observed);
  }
  GraphModel result = with_outputs(context, outputs, options);
  result.input_names = entry_names(input_names(model), sizes);
  return result;
}

template <typename Work>
GraphModel with_checked_description(const Work& work) {
  const char* damaged = "the Keras model's description is damaged";
  try {
    return work();
  } catch (const Json::exception&) {
    refuse("{}", damaged);
  } catch (const std::out_of_range&) {
    refuse("{}", damaged);
  }
}

}  // namespace

GraphModel read_archive(ZipArchive& archive, const ReadOptions& options) {
  const Json model = parse_python_json(archive.read("config.json"), "the Keras file's config.json");
  const Json metadata =
      parse_python_json(archive.read("metadata.json"), "the Keras file's metadata.json");
  std::string storage;
  const hdf5::Node root = hdf5::read_tree(archive.read("model.weights.h5"), {"optimizer"}, storage);
  return with_checked_description([&] {
    return read_described(model, Weights::of_archive(root),
                          metadata.at("keras_version").get<std::string>(), false, options);
  });
}

GraphModel read_hdf5_file(std::string_view bytes, const ModelRequest& options,
                          const std::function<void()>& if_whole_model) {
  std::string storage;
  const hdf5::Node root = hdf5::read_tree(bytes, {"optimizer_weights", "optimizer"}, storage);
  const std::string_view description = root.text_attribute("model_config");
  const hdf5::Node* weights = root.child("model_weights");
  if (description.empty() || weights == nullptr) {
    return read_weights_alone(weights != nullptr ? *weights : root, options);
  }
  if_whole_model();
  const Json model = parse_python_json(description, "the Keras model's description");
  // Some versions write these two only beside the weights.
  const auto noted = [&](std::string_view key) {
    return root.attribute(key) != nullptr ? root.text_attribute(key) : weights->text_attribute(key);
  };
  require(!noted("keras_version").empty(), "the Keras file does not state its version");
  return with_checked_description([&] {
    return read_described(model, Weights::of_legacy_file(*weights), noted("keras_version"),
                          noted("backend") == "theano", options);
  });
}

}  // namespace kinkbound::io::keras
