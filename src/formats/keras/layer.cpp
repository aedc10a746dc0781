#include "formats/keras/layer.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "formats/containers/file.hpp"
#include "formats/keras/description.hpp"
#include "lower/activation_names.hpp"
#include "lower/functions.hpp"

namespace kinkbound::io::keras {
namespace {

using shaped::reshaped;
using shaped::scalar;
using shaped::TensorGraph;

constexpr double kLargestSetting = 1 << 30;
/// keras.backend.epsilon(), under which Normalization does not let a deviation fall.
constexpr double kLeastDeviation = 1e-7;

void add_numbers(const Json& value, size_t level, Shape& shape,  // NOLINT(misc-no-recursion)
                 std::vector<double>& numbers) {
  if (!value.is_array()) {
    require(level == shape.size(), "a list of numbers is not rectangular");
    numbers.push_back(value.get<double>());
    return;
  }
  if (level == shape.size() && numbers.empty()) {
    shape.push_back(std::ssize(value));
  }
  require(level < shape.size() && shape[level] == std::ssize(value),
          "a list of numbers is not rectangular");
  for (const Json& item : value) {
    add_numbers(item, level + 1, shape, numbers);
  }
}

Tensor with_batch(const Tensor& x, Shape shape) {
  shape.insert(shape.begin(), 1);
  return reshaped(x, shape);
}

Tensor dense(const Layer& layer) {
  require(!layer.has("lora_rank") && !layer.has("quantization_config"),
          "quantised and LoRA layers are not read: export to ONNX");
  const bool biased = layer.flag("use_bias", true);
  const std::vector<Tensor> weights = layer.weights(biased ? 2 : 1);
  TensorGraph& graph = layer.graph();
  const Tensor product = graph.dense(layer.input(), graph.transpose(weights[0], {1, 0}));
  return layer.activated(biased ? graph.add(product, reshaped(weights[1], {product.shape.back()}))
                                : product);
}

Tensor batch_normalization(const Layer& layer) {
  const bool scaled = layer.flag("scale", true);
  const bool centered = layer.flag("center", true);
  std::vector<Tensor> weights = layer.weights(2 + (scaled ? 1 : 0) + (centered ? 1 : 0));
  for (Tensor& weight : weights) {
    weight = reshaped(weight, statistics_shape(layer.input(), layer.integers("axis")));
  }
  const double epsilon = layer.number("epsilon");
  TensorGraph& graph = layer.graph();
  graph.assume("BatchNormalization uses its moving statistics, as in predict");
  return shaped::batch_norm(graph, layer.input(), weights[weights.size() - 2], weights.back(),
                            epsilon, scaled ? weights[0] : scalar(1),
                            centered ? weights[scaled ? 1 : 0] : scalar(0));
}

/// Given statistics broadcast over the kept axes, which `shape` has in their places.
Tensor on_kept_axes(const Tensor& numbers, const Shape& shape, const Shape& axes) {
  const Index count = std::ssize(numbers.constants());
  if (count == 1 || count == shaped::entry_count(shape)) {
    return reshaped(numbers, count == 1 ? Shape() : shape);
  }
  std::set<size_t, std::greater<>> kept;
  for (const Index axis : axes) {
    kept.insert(shaped::checked_axis(axis, shape.size()));
  }
  Shape spread(shape.size(), 1);
  auto axis = kept.begin();
  for (auto length = numbers.shape.rbegin(); length != numbers.shape.rend(); ++length) {
    require(*length == 1 || (axis != kept.end() && shape[*axis] == *length),
            "its statistics of the shape {} do not fit its axes", shape_text(numbers.shape));
    if (axis != kept.end()) {
      spread[*axis++] = *length;
    }
  }
  // Some versions of Keras 3 broadcast over all axes instead.
  const auto fits = [](Index length, Index whole) { return length == 1 || length == whole; };
  require(numbers.rank() > shape.size() ||
              std::equal(numbers.shape.rbegin(), numbers.shape.rend(), spread.rbegin()) ||
              !std::equal(numbers.shape.rbegin(), numbers.shape.rend(), shape.rbegin(), fits),
          "versions of Keras disagree on the axes of its statistics: give them in full");
  return reshaped(numbers, spread);
}

Tensor normalization(const Layer& layer) {
  TensorGraph& graph = layer.graph();
  const Tensor& x = layer.input();
  const Shape axes = layer.has("axis") ? layer.integers("axis") : Shape();
  const Shape shape = statistics_shape(x, axes);
  // Adapted statistics are weights, and the third counts the rows.
  std::vector<Tensor> statistics = layer.has("mean")
                                       ? std::vector{constant_from(layer.config.at("mean")),
                                                     constant_from(layer.config.at("variance"))}
                                       : layer.weights(3);
  statistics.resize(2);
  for (Tensor& each : statistics) {
    each = on_kept_axes(each, shape, axes);
  }
  const Tensor deviation = graph.map(statistics[1], [](double variance) {
    return std::max(std::sqrt(variance), kLeastDeviation);
  });
  return layer.flag("invert", false)
             ? graph.normalise(x, scalar(0), scalar(1), deviation, statistics[0])
             : graph.normalise(x, statistics[0], deviation, scalar(1), scalar(0));
}

Tensor rescaling(const Layer& layer) {
  const Tensor scale = constant_from(layer.config.at("scale"));
  const Tensor offset = constant_from(layer.config.at("offset"));
  // Keras then looks at a global setting, which is not in the file.
  require(layer.input().rank() <= 2 || (scale.rank() != 1 && offset.rank() != 1) ||
              layer.input().shape[1] != std::max(scale.size(), offset.size()),
          "its numbers for each channel could be meant for the first axis or for the last");
  return layer.graph().add(layer.graph().multiply(layer.input(), scale), offset);
}

Tensor relu(const Layer& layer) {
  require(!layer.has("threshold") || layer.number("threshold") == 0,
          "it jumps at its threshold, so it has no Lipschitz constant");
  const double slope = layer.has("negative_slope") ? layer.number("negative_slope") : 0;
  return layer.graph().activate(
      layer.input(),
      std::vector{layer.has("max_value")
                      ? Activation::piecewise_linear({0, layer.number("max_value")}, {slope, 1, 0})
                      : Activation::leaky_relu(slope)});
}

Tensor flatten(const Layer& layer) {
  Shape order = shaped::counting(0, std::ssize(layer.input().shape));
  if (layer.has("data_format") && layer.config.at("data_format") == "channels_first" &&
      order.size() > 2) {
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  }
  return with_batch(layer.graph().transpose(layer.input(), order), {-1});
}

Tensor permute(const Layer& layer) {
  Shape order = layer.integers("dims");
  order.insert(order.begin(), 0);
  return layer.graph().transpose(layer.input(), order);
}

Tensor concatenate(const Layer& layer) {
  const Index axis = layer.integers("axis").at(0);
  require(shaped::checked_axis(axis, layer.inputs.at(0).rank()) > 0, "it works along the batch");
  return layer.graph().concatenate(layer.inputs, axis);
}

template <Tensor (TensorGraph::*Combine)(const Tensor&, const Tensor&)>
Tensor merge(const Layer& layer) {
  require(layer.inputs.size() >= 2, "it is read with two inputs or more");
  Tensor result = layer.inputs[0];
  for (const Tensor& next : std::span(layer.inputs).subspan(1)) {
    result = (layer.graph().*Combine)(result, next);
  }
  return result;
}

Tensor power(const Layer& layer) {
  require(layer.inputs.size() == 2, "it is read with two inputs");
  return shaped::power(layer.graph(), layer.inputs[0], layer.inputs[1]);
}

Tensor matmul(const Layer& layer) {
  require(layer.inputs.size() == 2, "it is read with two inputs");
  // It would take the batch axis for the rows of its second factor.
  require(layer.inputs[1].is_constant() || layer.inputs[1].rank() > 2, "it works along the batch");
  return shaped::matrix_product(layer.graph(), layer.inputs[0], layer.inputs[1]);
}

using Apply = Tensor (*)(const Layer&);

/// With the operators of Keras 3, and the TensorFlow functions that Keras 2 wraps in TFOpLambda.
const std::map<std::string_view, Apply>& known_layers() {
  static const std::map<std::string_view, Apply> layers{
      {"Dense", dense},
      {"BatchNormalization", batch_normalization},
      {"BatchNormalizationV1", batch_normalization},
      {"Normalization", normalization},
      {"Rescaling", rescaling},
      {"Activation", [](const Layer& layer) { return layer.activated(layer.input()); }},
      {"ReLU", relu},
      {"LeakyReLU",
       [](const Layer& layer) {
         const double slope = layer.number(layer.has("alpha") ? "alpha" : "negative_slope");
         return layer.graph().leaky_relu(layer.input(), scalar(slope));
       }},
      {"PReLU",
       [](const Layer& layer) {
         return layer.graph().leaky_relu(layer.input(), layer.weights(1)[0]);
       }},
      {"ELU",
       [](const Layer& layer) {
         const double alpha = layer.has("alpha") ? layer.number("alpha") : 1;
         return layer.graph().activate(layer.input(), std::vector{Activation::elu(alpha)});
       }},
      {"Softmax",
       [](const Layer& layer) {
         const Shape axes = layer.has("axis") ? layer.integers("axis") : Shape{-1};
         return layer.graph().softmax(layer.input(), axes, false);
       }},
      {"Flatten", flatten},
      {"Reshape",
       [](const Layer& layer) {
         return with_batch(layer.input(), layer.integers("target_shape"));
       }},
      {"Permute", permute},
      {"Concatenate", concatenate},
      {"Add", merge<&TensorGraph::add>},
      {"__operators__.add", merge<&TensorGraph::add>},
      {"math.add", merge<&TensorGraph::add>},
      {"Subtract", merge<&TensorGraph::subtract>},
      {"math.subtract", merge<&TensorGraph::subtract>},
      {"Multiply", merge<&TensorGraph::multiply>},
      {"math.multiply", merge<&TensorGraph::multiply>},
      {"Divide", merge<&TensorGraph::divide>},
      {"TrueDivide", merge<&TensorGraph::divide>},
      {"math.truediv", merge<&TensorGraph::divide>},
      {"Power", power},
      {"math.pow", power},
      {"Matmul", matmul},
      {"Maximum", merge<&TensorGraph::maximum>},
      {"Minimum", merge<&TensorGraph::minimum>},
      {"Average", [](const Layer& layer) {
         return layer.graph().divide(merge<&TensorGraph::add>(layer),
                                     scalar(static_cast<double>(layer.inputs.size())));
       }}};
  return layers;
}

bool is_before_keras_2_4(const std::string& version) {
  return version.size() > 3 && version.starts_with("2.") && version[2] <= '3' && version[3] == '.';
}

bool passes_through(const std::string& type) {
  static const std::set<std::string_view> types{"InputLayer",       "Identity",
                                                "Dropout",          "SpatialDropout1D",
                                                "SpatialDropout2D", "AlphaDropout",
                                                "GaussianNoise",    "GaussianDropout",
                                                "SpatialDropout3D", "ActivityRegularization"};
  return types.contains(type);
}

Tensor activated_by_layer(const Layer& owner, const Json& layer, const Tensor& x) {
  static const std::set<std::string> types{"Activation", "ReLU", "LeakyReLU",
                                           "PReLU",      "ELU",  "Softmax"};
  require(
      types.contains(layer.at("class_name")),
      "its activation is a function or a layer of the user's: add it as a layer of Keras's own");
  require_readable(layer);
  LayerPlace place = owner.place;
  place.activation = true;
  return known_layers().at(layer.at("class_name").get_ref<const std::string&>())(
      {owner.context, place, layer.at("config"), owner.store, {x}});
}

}  // namespace

Shape statistics_shape(const Tensor& x, const Shape& axes) {
  Shape shape(x.rank(), 1);
  for (const Index given : axes) {
    const size_t axis = shaped::checked_axis(given, x.rank());
    require(axis > 0, "it works along the batch");
    shape[axis] = x.shape[axis];
  }
  return shape;
}

Tensor constant_from(const Json& value) {
  const Json* plain = &value;
  if (value.is_object()) {
    plain = value.contains("config") ? &value.at("config").at("value") : &value.at("value");
  }
  Shape shape;
  std::vector<double> numbers;
  add_numbers(*plain, 0, shape, numbers);
  return shaped::constant(std::move(shape), numbers);
}

Shape integers_from(const Json& value) {
  // Keras 3 marks a tuple where a list would mean something else.
  const Json& plain = value.is_object() ? value.at("config").at("value") : value;
  if (plain.is_array() && plain.empty()) {
    return {};
  }
  Shape integers;
  const Tensor numbers = constant_from(plain);
  for (const double number : numbers.constants()) {
    require(std::abs(number) <= kLargestSetting && number == std::floor(number),
            "{} is no size or axis", number);
    integers.push_back(static_cast<Index>(number));
  }
  return integers;
}

const Tensor& Layer::input() const {
  require(inputs.size() == 1, "it is given {} inputs, and takes one", inputs.size());
  return inputs[0];
}

std::vector<Tensor> Layer::weights(size_t count) const {
  std::vector<Tensor> found = store.of_layer(place);
  require(found.size() == count, "the file holds {} weights for it, where {} would fit",
          found.size(), count);
  for (const Tensor& weight : found) {
    graph().spend(std::ssize(weight.constants()));
  }
  return found;
}

bool Layer::has(const char* key) const { return config.contains(key) && !config.at(key).is_null(); }

bool Layer::flag(const char* key, bool absent) const {
  return has(key) ? config.at(key) != false && config.at(key) != 0 : absent;
}

double Layer::number(const char* key) const {
  return reshaped(constant_from(config.at(key)), {}).constants()[0];
}

Shape Layer::integers(const char* key) const { return integers_from(config.at(key)); }

std::string Layer::activation_name(const char* key) const {
  if (!has(key)) {
    return "identity";
  }
  const Json& given = config.at(key);
  require(given.is_string(), "its {} is a function or a layer of the user's", key);
  const auto& name = given.get_ref<const std::string&>();
  const std::string_view newer = activation_called(name, Dialect::newer_keras);
  const std::string_view found = newer.empty() ? activation_called(name, Dialect::keras) : newer;
  require(!found.empty(), "its activation {} is not read", in_quotes(name));
  if (!newer.empty() && is_before_keras_2_4(context.version)) {
    const std::string subject = fmt::format("today's meaning of the activation '{}'", name);
    graph().assume(subject + ", which this version of Keras took from the user's code");
    graph().guess(subject, "export the model to ONNX");
  }
  if (given == "hard_sigmoid" && context.version.starts_with("2.")) {
    return Activation::piecewise_linear({-2.5, 2.5}, {0, 0.2, 0}).name();
  }
  return std::string(found);
}

Tensor Layer::activated(const Tensor& x) const {
  return has("activation") && !config.at("activation").is_string()
             ? activated_by_layer(*this, config.at("activation"), x)
             : graph().activate(x, activation_name("activation"));
}

Tensor apply_layer(const Layer& layer) {
  const std::string& type = layer.place.type;
  if (passes_through(type)) {
    if (type.find("Dropout") != std::string::npos || type == "GaussianNoise") {
      layer.graph().assume(type + " does nothing, as in predict");
    }
    return layer.input();
  }
  const std::string key =
      type == "TFOpLambda" ? layer.config.at("function").get<std::string>() : type;
  if (const auto found = known_layers().find(key); found != known_layers().end()) {
    return found->second(layer);
  }
  static const std::set<std::string_view> functions{
      "sin", "cos", "exp", "log", "sqrt", "rsqrt", "square", "reciprocal", "tanh", "sigmoid"};
  if (const std::string name = lower_case(key.substr(key.starts_with("math.") ? 5 : 0));
      functions.contains(name)) {
    return layer.graph().activate(layer.input(), name);
  }
  std::optional<Tensor> result = apply_image_layer(layer);
  result = result ? result : apply_sequence_layer(layer);
  require(type != "Lambda", "it holds Python code, which is never run: export the model to ONNX");
  require(result.has_value(), "{} is not read: export the model to ONNX", in_quotes(key));
  return *result;
}

}  // namespace kinkbound::io::keras
