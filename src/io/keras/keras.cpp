#include "io/keras/keras.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <variant>

#include "io/file.hpp"
#include "io/keras/layer.hpp"
#include "io/python_json.hpp"

namespace kinkbound::io::keras {
namespace {

constexpr int kMostNestedModels = 16;
constexpr int kMostLayerCalls = 20000;

/// One result of one call of a layer.
struct Reference {
  std::string layer;
  Index call;
  Index result;
};

bool is_model(const Json& layer) {
  const Json& type = layer.at("class_name");
  return type == "Sequential" || type == "Functional" || type == "Model";
}

/// Before Keras 2.2.3, a Sequential's description is only its list of layers.
const Json& layers_of(const Json& model) {
  const Json& config = model.at("config");
  const Json& layers = config.is_array() ? config : config.at("layers");
  require(layers.is_array() && !layers.empty(), "the Keras model has no layers");
  return layers;
}

std::string name_of(const Json& layer) {
  return (layer.contains("name") ? layer : layer.at("config")).value("name", "");
}

std::vector<LayerPlace> places_of(const Json& layers) {
  std::map<std::string, size_t> counts;
  std::vector<LayerPlace> places;
  for (const Json& layer : layers) {
    const std::string type = layer.at("class_name");
    places.push_back({type, layer.at("config").is_array() ? "" : name_of(layer), counts[type]++});
  }
  for (LayerPlace& place : places) {
    place.count = counts[place.type];
  }
  return places;
}

/// A class of the user's may have the name of one of Keras's.
void require_own_class(const Json& layer) {
  const Json module = layer.value("module", Json("keras"));
  const std::string path = module.is_string() ? module.get<std::string>() + "." : "";
  require(path.starts_with("keras.") || path.starts_with("tf_keras.") ||
              path.starts_with("tensorflow.python.keras."),
          "its class is the user's own, and the code is not in the file: export the model to ONNX");
}

std::optional<Reference> reference_in(const Json& value) {
  const bool keras3 = value.is_object() && value.value("class_name", Json()) == "__keras_tensor__";
  const Json& entry = keras3 ? value.at("config").at("keras_history") : value;
  if (!entry.is_array() || entry.size() < 3 || !entry[0].is_string() ||
      entry[0] == "_CONSTANT_VALUE") {
    return std::nullopt;
  }
  return Reference{entry[0], integers_from(entry[1]).at(0), integers_from(entry[2]).at(0)};
}

/// References and constants, in order, from a call in any version's notation.
class Operands {
 public:
  explicit Operands(const Json& call) { add(call); }

  std::vector<std::variant<Reference, Tensor>> items;

 private:
  void add(const Json& value) {  // NOLINT(misc-no-recursion): the JSON's depth is limited
    const bool wrapped = value.is_array() && value.size() >= 3 && value[0].is_string();
    if (const std::optional<Reference> reference = reference_in(value)) {
      items.emplace_back(*reference);
    } else if (wrapped) {
      items.emplace_back(constant_from(value[2]));
    } else if (value.contains("args")) {
      add(value.at("args"));
      add_keywords(value.value("kwargs", Json::object()));
    } else if (value.contains("class_name") && value.at("class_name") == "__tuple__") {
      add(value.at("config").at("value"));
    } else if (value.is_array() && !holds_only_numbers(value)) {
      for (const Json& item : value) {
        add(item);
      }
    } else {
      items.emplace_back(constant_from(value));
    }
    if (wrapped && value.size() > 3) {
      add_keywords(value[3]);
    }
  }

  void add_keywords(const Json& keywords) {  // NOLINT(misc-no-recursion)
    for (const auto& [key, value] : keywords.items()) {
      const bool nothing = value.is_null() || (value.is_array() && all_null(value));
      if (key == "y") {
        add(value);
      } else {
        require(nothing || key == "name" || (key == "training" && value == false),
                "it is called with the argument {}, which is not read", in_quotes(key));
      }
    }
  }

  static bool all_null(const Json& list) {
    return std::all_of(list.begin(), list.end(), [](const Json& item) { return item.is_null(); });
  }

  static bool holds_only_numbers(const Json& list) {  // NOLINT(misc-no-recursion)
    return std::all_of(list.begin(), list.end(), [](const Json& item) {
      return item.is_number() || (item.is_array() && holds_only_numbers(item));
    });
  }
};

/// A model's inputs or outputs: one reference, a list of them, or a dictionary.
void add_ends(const Json& value, std::vector<Reference>& ends) {  // NOLINT(misc-no-recursion)
  if (const std::optional<Reference> reference = reference_in(value)) {
    ends.push_back(*reference);
    return;
  }
  require(value.is_structured(), "the Keras model's list of inputs or outputs is damaged");
  for (const Json& item : value) {
    add_ends(item, ends);
  }
}

std::vector<Reference> ends_of(const Json& model, const char* key) {
  std::vector<Reference> ends;
  add_ends(model.at("config").at(key), ends);
  return ends;
}

std::optional<Shape> declared_shape(const Json& holder, const Shape& given) {
  for (const char* key : {"batch_shape", "batch_input_shape", "build_input_shape", "input_shape"}) {
    if (holder.contains(key) && holder.at(key).is_array() && !holder.at(key).empty()) {
      Json lengths = holder.at(key);
      lengths[0] = 1;
      for (size_t axis = 1; axis < lengths.size(); ++axis) {
        if (lengths[axis].is_null()) {
          require(given.size() + 1 == lengths.size(),
                  "the Keras model's input has an axis of any length: give all {} lengths with "
                  "`input_shape`",
                  lengths.size() - 1);
          lengths[axis] = given[axis - 1];
        }
      }
      return integers_from(lengths);
    }
  }
  return std::nullopt;
}

/// Each with a batch of one. `given` stands in for a shape that is left open.
// NOLINTNEXTLINE(misc-no-recursion)
std::vector<Shape> input_shapes(const Json& model, const Shape& given) {
  const Json& layers = layers_of(model);
  const char* unknown = "the Keras model does not state its input's shape: start it with an Input";
  std::vector<Shape> shapes;
  if (model.at("class_name") == "Sequential") {
    for (const Json& holder : {layers[0].at("config"), model.at("config"),
                               model.value("build_config", Json::object())}) {
      if (std::optional<Shape> shape = declared_shape(holder, given)) {
        return {*shape};
      }
    }
    require(is_model(layers[0]), "{}", unknown);
    return input_shapes(layers[0], given);
  }
  for (const Reference& input : ends_of(model, "input_layers")) {
    const auto layer = std::find_if(layers.begin(), layers.end(),
                                    [&](const Json& each) { return name_of(each) == input.layer; });
    const auto shape =
        layer != layers.end() ? declared_shape(layer->at("config"), given) : std::nullopt;
    require(shape.has_value(), "{}", unknown);
    shapes.push_back(*shape);
  }
  return shapes;
}

class ModelReader {
 public:
  explicit ModelReader(Context& context) : context_(context) {}

  /// Gives all outputs, or only the one in place `wanted`.
  // NOLINTNEXTLINE(misc-no-recursion): up to kMostNestedModels
  std::vector<Tensor> model(const Json& description, const Weights& weights,
                            std::vector<Tensor> values, std::optional<size_t> wanted = {}) {
    require(++level_ <= kMostNestedModels, "the Keras models nest past the limit of {} levels",
            kMostNestedModels);
    const Json& layers = layers_of(description);
    const std::vector<LayerPlace> places = places_of(layers);
    if (description.at("class_name") == "Sequential") {
      for (size_t k = 0; k < layers.size(); ++k) {
        values = call(layers[k], places[k], weights, std::move(values));
      }
    } else {
      values = Functional(*this, description, places, weights).outputs(values, wanted);
    }
    --level_;
    return values;
  }

 private:
  /// Makes the calls that the outputs need, each once.
  class Functional {
   public:
    Functional(ModelReader& reader, const Json& description, const std::vector<LayerPlace>& places,
               const Weights& weights)
        : reader_(reader), description_(description), places_(places), weights_(weights) {
      for (size_t k = 0; k < places.size(); ++k) {
        require(numbers_.emplace(places[k].name, k).second, "two layers are named {}",
                in_quotes(places[k].name));
      }
      note_calls(description.at("config").at("output_layers"));
      for (const Json& layer : layers_of(description)) {
        note_calls(layer.at("inbound_nodes"));
      }
    }

    // NOLINTNEXTLINE(misc-no-recursion)
    std::vector<Tensor> outputs(const std::vector<Tensor>& inputs, std::optional<size_t> wanted) {
      const std::vector<Reference> starts = ends_of(description_, "input_layers");
      require(starts.size() == inputs.size(), "a nested model takes {} inputs, and is given {}",
              starts.size(), inputs.size());
      for (size_t k = 0; k < starts.size(); ++k) {
        results_[call_of(starts[k])] = {inputs[k]};
      }
      std::vector<Reference> ends = ends_of(description_, "output_layers");
      if (wanted) {
        ends = {Reference(ends.at(*wanted))};
      }
      std::vector<Tensor> values;
      for (const Reference& end : ends) {
        make(call_of(end));
        values.push_back(results_.at(call_of(end)).at(end.result));
      }
      return values;
    }

   private:
    /// A layer's place in the list, and a place among its calls.
    using Call = std::pair<size_t, Index>;

    /// Some versions count a nested model's calls from 1. Every call that is listed is also used,
    /// so the least number in use is the first.
    void note_calls(const Json& value) {  // NOLINT(misc-no-recursion)
      if (const std::optional<Reference> reference = reference_in(value)) {
        Index& first = first_calls_.try_emplace(reference->layer, reference->call).first->second;
        first = std::min(first, reference->call);
      }
      for (auto item = value.begin(); value.is_structured() && item != value.end(); ++item) {
        note_calls(*item);
      }
    }

    [[nodiscard]] Call call_of(const Reference& reference) const {
      const auto found = numbers_.find(reference.layer);
      require(found != numbers_.end(), "the model has no layer {}", in_quotes(reference.layer));
      const bool nested = is_model(layers_of(description_)[found->second]);
      return {found->second, reference.call - (nested ? first_calls_.at(reference.layer) : 0)};
    }

    void make(const Call& last) {  // NOLINT(misc-no-recursion)
      std::vector<Call> pending{last};
      std::set<Call> opened;
      while (!pending.empty()) {
        const Call next = pending.back();
        const size_t before = pending.size();
        if (!results_.contains(next)) {
          try_call(next, pending);
          require(opened.insert(next).second || pending.size() == before,
                  "the layer {} depends on itself", in_quotes(places_[next.first].name));
        }
        if (pending.size() == before) {
          pending.pop_back();
        }
      }
    }

    /// Or else adds the calls that it waits for to `pending`.
    void try_call(const Call& call, std::vector<Call>& pending) {  // NOLINT(misc-no-recursion)
      const Json& layer = layers_of(description_)[call.first];
      const LayerPlace& place = places_[call.first];
      const Operands operands =
          in_layer(place, [&] { return Operands(layer.at("inbound_nodes").at(call.second)); });
      const size_t before = pending.size();
      std::vector<Tensor> inputs;
      for (const auto& operand : operands.items) {
        const auto* reference = std::get_if<Reference>(&operand);
        if (reference == nullptr) {
          inputs.push_back(std::get<Tensor>(operand));
        } else if (const auto made = results_.find(call_of(*reference)); made != results_.end()) {
          inputs.push_back(made->second.at(reference->result));
        } else {
          pending.push_back(call_of(*reference));
        }
      }
      if (pending.size() == before) {
        results_[call] = reader_.call(layer, place, weights_, std::move(inputs));
      }
    }

    ModelReader& reader_;
    const Json& description_;
    const std::vector<LayerPlace>& places_;
    const Weights& weights_;
    std::map<std::string, size_t> numbers_;
    std::map<std::string, Index> first_calls_;
    std::map<Call, std::vector<Tensor>> results_;
  };

  template <typename Work>
  // NOLINTNEXTLINE(misc-no-recursion)
  static std::invoke_result_t<Work> in_layer(const LayerPlace& place, const Work& work) {
    const auto title = [&] {
      return fmt::format("layer {} ({})", in_quotes(place.name), in_quotes(place.type));
    };
    try {
      return work();
    } catch (const InputError& error) {
      refuse("{}: {}", title(), error.what());
    } catch (const Json::exception&) {
      refuse("{}: its settings are damaged, or are not those of Keras 2 or 3", title());
    }
  }

  // NOLINTNEXTLINE(misc-no-recursion)
  std::vector<Tensor> call(const Json& layer, const LayerPlace& place, const Weights& weights,
                           std::vector<Tensor> inputs) {
    require(++calls_ <= kMostLayerCalls, "the Keras model is over the limit of {} calls of layers",
            kMostLayerCalls);
    return in_layer(place, [&]() -> std::vector<Tensor> {  // NOLINT(misc-no-recursion)
      require_own_class(layer);
      if (is_model(layer)) {
        return model(layer, weights.of_model(place), std::move(inputs));
      }
      context_.graph.name(place.name);
      return {apply_layer({context_, place, layer.at("config"), weights, std::move(inputs)})};
    });
  }

  Context& context_;
  int level_ = 0;
  int calls_ = 0;
};

std::vector<std::string> end_names(const Json& model, const char* key) {
  std::vector<std::string> names;
  if (model.at("class_name") != "Sequential") {
    std::ranges::transform(ends_of(model, key), std::back_inserter(names),
                           [](const Reference& end) { return in_quotes(end.layer); });
  }
  return names;
}

size_t chosen_output(const Json& model, const std::string& output) {
  std::vector<std::string> names = end_names(model, "output_layers");
  if (names.empty()) {
    names = {in_quotes(name_of(layers_of(model).back()))};
  }
  const auto found = output.empty() ? names.begin() : std::ranges::find(names, in_quotes(output));
  require(output.empty() ? names.size() == 1 : found != names.end(),
          "the Keras model's outputs are {}: choose one with `graph_output`",
          fmt::join(names, ", "));
  return found - names.begin();
}

GraphModel read_described(const Json& model, const Weights& weights, std::string_view version,
                          bool theano, const ReadOptions& options) {
  require(!version.starts_with("0.") && !version.starts_with("1."),
          "this file is from Keras {}: load it in Keras 2, and save it again", in_quotes(version));
  require(
      is_model(model) && (model.at("config").is_array() || model.at("config").contains("layers")),
      "the Keras model is a subclass, whose code is not in the file: export it to ONNX");
  require_own_class(model);
  const std::vector<Shape> shapes = input_shapes(model, options.input_shape);
  Index count = 0;
  for (const Shape& shape : shapes) {
    count += shaped::entry_count(shape);
  }
  Context context{shaped::TensorGraph(count), std::string(version), theano};
  shaped::TensorGraph& graph = context.graph;
  std::vector<Tensor> inputs;
  Index first = 0;
  for (const Shape& shape : shapes) {
    const Index end = first + shaped::entry_count(shape);
    inputs.push_back(shaped::reshaped(graph.slice(graph.input(), 0, first, end), shape));
    first = end;
  }
  if (shapes.size() > 1) {
    graph.assume(fmt::format("the inputs {} are joined in that order",
                             fmt::join(end_names(model, "input_layers"), ", ")));
  }
  const std::vector<Tensor> outputs = ModelReader(context).model(
      model, weights, std::move(inputs), chosen_output(model, options.graph_output));
  require(outputs.size() == 1, "the Sequential ends in a model with several outputs");
  return graph.finish(outputs[0], true);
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

GraphModel read_legacy_file(std::string_view bytes, const ReadOptions& options) {
  std::string storage;
  const hdf5::Node root = hdf5::read_tree(bytes, {"optimizer_weights"}, storage);
  const std::string_view description = root.text_attribute("model_config");
  const hdf5::Node* weights = root.child("model_weights");
  require(!description.empty() && weights != nullptr,
          "this HDF5 file holds no whole Keras model, and weights alone do not show the layers: "
          "save it with model.save, or save numpy.savez(path, *model.get_weights())");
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
