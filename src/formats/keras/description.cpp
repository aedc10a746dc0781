#include "formats/keras/description.hpp"

#include <algorithm>
#include <array>

#include "formats/containers/file.hpp"

namespace kinkbound::io::keras {
namespace {

/// Keras casts a layer's input to its dtype, and a model's input to that of the Input.
void require_floats(const Json& settings) {
  const Json* type = settings.contains("dtype") ? &settings.at("dtype") : nullptr;
  if (type == nullptr || type->is_null()) {
    return;
  }
  if (type->is_object()) {
    require(type->at("config").contains("name"), "quantised layers are not read: export to ONNX");
    type = &type->at("config").at("name");
  }
  const std::string name = *type;
  const auto holds = [&](const char* word) { return name.find(word) != std::string::npos; };
  require(!holds("_from_"), "quantised layers are not read: export to ONNX");
  require(holds("float") || holds("infer") || name == "double" || name == "half",
          "its dtype is {}, but a slope needs real numbers: build the model with float32",
          in_quotes(name));
}

Shape lengths_after_batch(const Json& shape) {
  Shape lengths;
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    lengths.push_back(shape[axis].is_null() ? -1 : integers_from(shape[axis]).at(0));
  }
  return lengths;
}

std::optional<Reference> reference_in(const Json& value) {
  const bool keras3 = value.is_object() && value.value("class_name", Json()) == "__keras_tensor__";
  const Json& entry = keras3 ? value.at("config").at("keras_history") : value;
  if (!entry.is_array() || entry.size() < 3 || !entry[0].is_string() ||
      entry[0] == "_CONSTANT_VALUE") {
    return std::nullopt;
  }
  Reference reference{entry[0], integers_from(entry[1]).at(0), integers_from(entry[2]).at(0)};
  if (keras3 && value.at("config").value("shape", Json()).is_array()) {
    const Shape lengths = lengths_after_batch(value.at("config").at("shape"));
    reference.lengths =
        std::ranges::count(lengths, -1) == 0 ? std::optional(lengths) : std::nullopt;
  }
  return reference;
}

class Operands {
 public:
  explicit Operands(const Json& call) {
    if (call.contains("args") && call.contains("kwargs")) {
      add(call.at("args"));
      add_keywords(call.at("kwargs"));
    } else {
      add(call);
    }
  }

  std::vector<Operand> items;

 private:
  void add(const Json& value) {  // NOLINT(misc-no-recursion): the JSON's depth is limited
    const bool wrapped = value.is_array() && value.size() >= 3 && value[0].is_string();
    if (const std::optional<Reference> reference = reference_in(value)) {
      items.emplace_back(*reference);
    } else if (wrapped) {
      items.emplace_back(constant_from(value[2]));
    } else if (value.contains("class_name") && value.at("class_name") == "__tuple__") {
      add(value.at("config").at("value"));
    } else if (value.is_array() && !holds_only_numbers(value)) {
      for (const Json& item : value) {
        add(item);
      }
    } else if (value.is_object() && !value.contains("class_name")) {
      add_dictionary(value);
    } else {
      items.emplace_back(constant_from(value));
    }
    if (wrapped && value.size() > 3) {
      add_keywords(value[3]);
    }
  }

  void add_dictionary(const Json& entries) {  // NOLINT(misc-no-recursion)
    for (const auto& [key, value] : entries.items()) {
      require(reference_in(value).has_value(), "the entry {} of its input is not one tensor",
              in_quotes(key));
      const size_t place = items.size();
      add(value);
      std::get<Reference>(items[place]).key = key;
    }
  }

  void add_keywords(const Json& keywords) {  // NOLINT(misc-no-recursion)
    // In the order of the parameters. A causal mask is a last operand with no axes.
    static constexpr std::array kOperands{"y", "query", "value", "key", "use_causal_mask"};
    for (const char* key : kOperands) {
      if (keywords.contains(key) && !keywords.at(key).is_null() && keywords.at(key) != false) {
        add(keywords.at(key) == true ? Json(1) : keywords.at(key));
      }
    }
    for (const auto& [key, value] : keywords.items()) {
      const bool is_off = value == false && (key == "training" || key == "return_attention_scores");
      require(all_null(value) || is_off || key == "name" || std::ranges::count(kOperands, key) > 0,
              "it is called with the argument {}, which is not read", in_quotes(key));
    }
  }

  static bool all_null(const Json& value) {
    return value.is_null() ||
           (value.is_structured() && std::all_of(value.begin(), value.end(),
                                                 [](const Json& item) { return item.is_null(); }));
  }

  static bool holds_only_numbers(const Json& list) {  // NOLINT(misc-no-recursion)
    return std::all_of(list.begin(), list.end(), [](const Json& item) {
      return item.is_number() || (item.is_array() && holds_only_numbers(item));
    });
  }
};

// NOLINTNEXTLINE(misc-no-recursion): the JSON's depth is limited
void add_references(const Json& value, const std::string& key, std::vector<Reference>& found) {
  if (const std::optional<Reference> reference = reference_in(value)) {
    found.push_back(*reference);
    found.back().key = key;
    if (!value.is_array()) {
      return;
    }
  }
  // Keras 2 lists a call's keywords inside its first reference.
  for (auto item = value.begin(); value.is_structured() && item != value.end(); ++item) {
    add_references(*item, value.is_object() ? item.key() : "", found);
  }
}

std::optional<Shape> declared_shape(const Json& settings, const Shape& given) {
  std::optional<Shape> shape = declared_lengths(settings);
  for (size_t axis = 0; shape && axis < shape->size(); ++axis) {
    if ((*shape)[axis] == -1) {
      require(given.size() == shape->size(),
              "the Keras model's input has an axis of any length: give all {} lengths with "
              "`input_shape`",
              shape->size());
      (*shape)[axis] = given[axis];
    }
  }
  if (shape) {
    shape->insert(shape->begin(), 1);
  }
  return shape;
}

}  // namespace

bool is_model(const Json& layer) {
  const Json& type = layer.at("class_name");
  return type == "Sequential" || type == "Functional" || type == "Model";
}

// Before Keras 2.2.3, a Sequential's description is only its list of layers.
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

void require_readable(const Json& layer) {
  // A class of the user's may have the name of one of Keras's.
  const Json module = layer.value("module", Json("keras"));
  const std::string path = module.is_string() ? module.get<std::string>() + "." : "";
  require(path.starts_with("keras.") || path.starts_with("tf_keras.") ||
              path.starts_with("tensorflow.python.keras."),
          "its class is the user's own, and the code is not in the file: export the model to ONNX");
  require_floats(layer.at("config"));
}

std::vector<Operand> operands_of(const Json& call) { return Operands(call).items; }

std::vector<Reference> references_in(const Json& value) {
  std::vector<Reference> found;
  add_references(value, "", found);
  return found;
}

std::vector<Reference> ends_of(const Json& model, const char* key) {
  std::vector<Reference> ends = references_in(model.at("config").at(key));
  require(!ends.empty(), "the Keras model's list of inputs or outputs is damaged");
  return ends;
}

std::optional<Shape> declared_lengths(const Json& settings) {
  for (const char* key : {"batch_shape", "batch_input_shape", "build_input_shape", "input_shape"}) {
    if (settings.contains(key) && settings.at(key).is_array() && !settings.at(key).empty()) {
      return lengths_after_batch(settings.at(key));
    }
  }
  return std::nullopt;
}

// NOLINTNEXTLINE(misc-no-recursion): the JSON's depth is limited
std::vector<Shape> input_shapes(const Json& model, const Shape& given) {
  const Json& layers = layers_of(model);
  const char* unknown = "the Keras model does not state its input's shape: start it with an Input";
  std::vector<Shape> shapes;
  if (is_sequential(model)) {
    for (const Json& settings : {layers[0].at("config"), model.at("config"),
                                 model.value("build_config", Json::object())}) {
      if (std::optional<Shape> shape = declared_shape(settings, given)) {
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

}  // namespace kinkbound::io::keras
