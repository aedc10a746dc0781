// Each of these sees its input with the channels first, whatever the layer's data_format.
#include <algorithm>

#include "formats/containers/file.hpp"
#include "formats/keras/layer.hpp"
#include "lower/windows.hpp"

namespace kinkbound::io::keras {
namespace {

using shaped::Slides;

Shape space_of(const Tensor& x) { return {x.shape.begin() + 2, x.shape.end()}; }

/// One number for each axis of space.
Shape per_axis(const Layer& layer, const char* key, size_t axes, Index absent = 1) {
  Shape numbers = layer.has(key) ? layer.integers(key) : Shape{absent};
  if (numbers.size() == 1) {
    numbers.assign(axes, Index{numbers[0]});
  }
  require(numbers.size() == axes, "its {} does not have {} entries", key, axes);
  shaped::require_moderate(numbers, 1);
  return numbers;
}

/// TensorFlow's rule for "same" puts the odd unit of padding at the end.
Slides slides_of(const Layer& layer, const Tensor& x, const char* size_key, bool transposed) {
  const Shape space = space_of(x);
  const Shape sizes = per_axis(layer, size_key, space.size());
  const Shape strides = layer.has("strides") ? per_axis(layer, "strides", space.size()) : sizes;
  const Shape dilations = per_axis(layer, "dilation_rate", space.size());
  const std::string padding = lower_case(layer.config.at("padding").get<std::string>());
  require(padding == "valid" || padding == "same" || (padding == "causal" && !transposed),
          "its padding {} is not read", in_quotes(padding));
  Slides slides;
  for (size_t k = 0; k < space.size(); ++k) {
    Convolution::Axis axis{space[k], 1, sizes[k], strides[k], dilations[k]};
    const Index overhang = shaped::extent(axis) - axis.stride;
    if (transposed) {
      axis.output =
          space[k] * axis.stride + (padding == "valid" ? std::max<Index>(overhang, 0) : 0);
      axis.padding = padding == "valid" ? 0 : std::max<Index>(overhang, 0) / 2;
    } else if (padding == "valid") {
      axis.output = shaped::window_count(axis, 0, false);
    } else {
      const Index total = std::max<Index>(shaped::keep_length(axis), 0);
      axis.padding = padding == "causal" ? shaped::extent(axis) - 1 : total / 2;
    }
    slides.push_back(axis);
  }
  return slides;
}

/// Keras keeps a kernel's axes of space first. This brings the other two to the front.
Tensor channels_in_front(const Layer& layer, const Tensor& kernel, bool swapped) {
  require(!layer.context.flipped_kernels, "Theano's convolutions are not read: export to ONNX");
  const Index space = std::ssize(kernel.shape) - 2;
  Shape order = swapped ? Shape{space + 1, space} : Shape{space, space + 1};
  std::ranges::copy(shaped::counting(0, space), std::back_inserter(order));
  return layer.graph().transpose(kernel, order);
}

Tensor depthwise(const Layer& layer, const Tensor& x, const Tensor& stored) {
  const Slides slides = slides_of(layer, x, "kernel_size", false);
  const Tensor kernel = channels_in_front(layer, stored, false);
  Shape shape = kernel.shape;
  require(shape[0] == x.shape[1], "its kernel is for {} channels, and it is given {}", shape[0],
          x.shape[1]);
  shape[0] *= std::exchange(shape[1], 1);
  return shaped::convolve(layer.graph(), x, shaped::reshaped(kernel, shape), slides, x.shape[1]);
}

Tensor convolution(const Layer& layer, const Tensor& x, std::string_view family) {
  require(!layer.has("lora_rank") && !layer.has("output_padding"),
          "LoRA and output_padding are not read: export to ONNX");
  shaped::TensorGraph& graph = layer.graph();
  const bool biased = layer.flag("use_bias", true);
  const bool separable = family == "SeparableConv";
  const std::vector<Tensor> weights = layer.weights((separable ? 2 : 1) + (biased ? 1 : 0));
  Tensor y;
  if (family == "ConvTranspose") {
    y = shaped::convolve(graph, x, channels_in_front(layer, weights[0], true),
                         slides_of(layer, x, "kernel_size", true), 1, true);
  } else if (family == "Conv") {
    y = shaped::convolve(graph, x, channels_in_front(layer, weights[0], true),
                         slides_of(layer, x, "kernel_size", false),
                         per_axis(layer, "groups", 1)[0]);
  } else {
    y = depthwise(layer, x, weights[0]);
  }
  if (separable) {
    Slides pointwise;
    for (const Index length : space_of(y)) {
      pointwise.push_back({.output = length});
    }
    y = shaped::convolve(graph, y, channels_in_front(layer, weights[1], true), pointwise, 1);
  }
  return biased ? shaped::add_to_channels(graph, y, weights.back()) : y;
}

Tensor pooling(const Layer& layer, const Tensor& x, std::string_view family) {
  shaped::TensorGraph& graph = layer.graph();
  const bool largest = family.ends_with("MaxPooling");
  Slides slides;
  for (const Index length : space_of(x)) {
    slides.push_back({.input = length, .kernel = length});
  }
  if (!family.starts_with("Global")) {
    slides = slides_of(layer, x, "pool_size", false);
  }
  std::vector<AxisWindows> axes;
  for (const Convolution::Axis& axis : slides) {
    axes.push_back(sliding_windows(axis));
  }
  return shaped::pool(graph, x, axes, largest);
}

Tensor margins(const Layer& layer, Tensor x, std::string_view family) {
  const bool crops = family == "Cropping";
  const Shape amounts = layer.integers(crops ? "cropping" : "padding");
  const Shape space = space_of(x);
  require(amounts.size() == 2 * space.size(), "it does not give both ends of each axis");
  shaped::require_moderate(amounts, 0);
  const Index inward = crops ? 1 : -1;
  for (size_t k = 0; k < space.size(); ++k) {
    x = layer.graph().slice(x, k + 2, inward * amounts[2 * k],
                            space[k] - inward * amounts[2 * k + 1]);
  }
  return x;
}

Tensor upsampling(const Layer& layer, Tensor x, std::string_view /*family*/) {
  require(!layer.has("interpolation") || layer.config.at("interpolation") == "nearest",
          "only the interpolation 'nearest' is read: export to ONNX");
  const Shape space = space_of(x);
  const Shape factors = per_axis(layer, "size", space.size());
  for (size_t k = 0; k < space.size(); ++k) {
    shaped::Places positions = shaped::counting(0, space[k] * factors[k]);
    for (Index& position : positions) {
      position /= factors[k];
    }
    x = layer.graph().select(x, shaped::along(x.shape, k + 2, positions));
  }
  return x;
}

}  // namespace

std::optional<Tensor> apply_image_layer(const Layer& layer) {
  using ImageStep = std::function<Tensor(const Layer&, const Tensor&, std::string_view)>;
  static const std::map<std::string_view, ImageStep> families{
      {"Conv", convolution},          {"ConvTranspose", convolution},
      {"DepthwiseConv", convolution}, {"SeparableConv", convolution},
      {"MaxPooling", pooling},        {"AveragePooling", pooling},
      {"GlobalMaxPooling", pooling},  {"GlobalAveragePooling", pooling},
      {"ZeroPadding", margins},       {"Cropping", margins},
      {"UpSampling", upsampling}};
  std::string family = layer.place.type;
  const size_t mark = std::min(family.find("1D"), family.find("2D"));
  if (mark == std::string::npos) {
    return std::nullopt;
  }
  const bool planar = family[mark] == '2';
  const auto found = families.find(family.erase(mark, 2));
  if (found == families.end()) {
    return std::nullopt;
  }
  const bool last = !layer.has("data_format") || layer.config.at("data_format") == "channels_last";
  const Shape as_is = planar ? Shape{0, 1, 2, 3} : Shape{0, 1, 2};
  const Shape to_first = planar ? Shape{0, 3, 1, 2} : Shape{0, 2, 1};
  const Shape to_last = planar ? Shape{0, 2, 3, 1} : Shape{0, 2, 1};
  shaped::TensorGraph& graph = layer.graph();
  const Tensor x = graph.transpose(layer.input(), last ? to_first : as_is);
  const Tensor y = graph.transpose(found->second(layer, x, family), last ? to_last : as_is);
  return family.starts_with("Global") && !layer.flag("keepdims", false)
             ? shaped::reshaped(y, {1, -1})
             : layer.activated(y);
}

}  // namespace kinkbound::io::keras
