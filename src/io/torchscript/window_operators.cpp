#include "base/require.hpp"
#include "io/pooling.hpp"
#include "io/shaped/windows.hpp"
#include "io/torchscript/operators.hpp"

namespace kinkbound::io::script {
namespace {

using shaped::Slides;
using shaped::Tensor;
using shaped::TensorGraph;

/// One number for each axis of space. An empty list is `absent`.
Shape per_axis(const Value& given, const Tensor& x, Index least, const Shape& absent) {
  Shape numbers = given.is_none() ? Shape() : given.integers();
  numbers = numbers.empty() ? absent : numbers;
  const size_t axes = shaped::space_of(x).size();
  if (numbers.size() == 1) {
    numbers.assign(axes, Index{numbers[0]});
  }
  require(numbers.size() == axes, "its window has {} axes, and it is given {}", numbers.size(),
          shape_text(x.shape));
  shaped::require_moderate(numbers, least);
  return numbers;
}

/// With `ceil_mode` a last window may reach past the padding, if it starts before it.
Slides slides_of(const Tensor& x, const Shape& sizes, const Shape& strides, const Shape& paddings,
                 const Shape& dilations, bool ceil_mode) {
  const Shape space = shaped::space_of(x);
  Slides slides;
  for (size_t k = 0; k < space.size(); ++k) {
    Convolution::Axis axis{space[k], 1, sizes[k], strides[k], dilations[k], paddings[k]};
    const Index room = axis.input + 2 * axis.padding - shaped::extent(axis);
    axis.output = (room + (ceil_mode ? axis.stride - 1 : 0) + axis.stride) / axis.stride;
    if (ceil_mode && (axis.output - 1) * axis.stride >= axis.input + axis.padding) {
      --axis.output;
    }
    slides.push_back(axis);
  }
  return slides;
}

struct ConvolutionSettings {
  Value stride;
  Value padding;
  Value dilation;
  Index groups;
  /// Only for a transposed convolution.
  std::optional<Value> output_padding{};
};

Value convolution(TensorGraph& graph, Arguments& arguments, const ConvolutionSettings& settings) {
  const Tensor x = arguments.take(0).tensor();
  const Tensor kernel = arguments.take(1).tensor();
  const auto* named_padding = settings.padding.as<std::string>();
  require(kernel.rank() == shaped::space_of(x).size() + 2, "its kernel of {} is given {}",
          shape_text(kernel.shape), shape_text(x.shape));
  const Shape sizes(kernel.shape.begin() + 2, kernel.shape.end());
  Slides slides =
      slides_of(x, sizes, per_axis(settings.stride, x, 1, {1}),
                per_axis(named_padding != nullptr ? Value() : settings.padding, x, 0, {0}),
                per_axis(settings.dilation, x, 1, {1}), false);
  const Shape extra = per_axis(settings.output_padding.value_or(Value()), x, 0, {0});
  for (size_t k = 0; k < slides.size(); ++k) {
    Convolution::Axis& axis = slides[k];
    if (settings.output_padding) {
      axis.output =
          (axis.input - 1) * axis.stride - 2 * axis.padding + shaped::extent(axis) + extra[k];
    } else if (named_padding != nullptr && *named_padding == "same") {
      axis.output = axis.input;
      axis.padding = (shaped::extent(axis) - 1) / 2;
    }
  }
  const Tensor y = (settings.output_padding ? shaped::convolve_transposed : shaped::convolve)(
      graph, x, kernel, slides, settings.groups);
  const Value bias = arguments.take(2, "bias");
  return fresh(bias.is_none() ? y : shaped::add_to_channels(graph, y, bias.tensor()));
}

Value conv(TensorGraph& graph, Arguments& a) {
  return convolution(graph, a,
                     {a.take(3, "stride"), a.take(4, "padding"), a.take(5, "dilation"),
                      a.take(6, "groups", Index{1}).integer()});
}

Value conv_transpose(TensorGraph& graph, Arguments& a) {
  return convolution(graph, a,
                     {a.take(3, "stride"), a.take(4, "padding"), a.take(7, "dilation"),
                      a.take(6, "groups", Index{1}).integer(), a.take(5, "output_padding")});
}

/// What tracing records. Its last arguments only choose an algorithm.
Value traced_convolution(TensorGraph& graph, Arguments& a) {
  a.ignore_rest();
  return convolution(graph, a,
                     {a.take(3), a.take(4), a.take(5), a.take(8).integer(),
                      a.take(6).integer() != 0 ? std::optional(a.take(7)) : std::nullopt});
}

Slides pooling_slides(Arguments& a, const Value& dilation, const Value& ceil_mode) {
  const Tensor x = a.take(0).tensor();
  const Shape sizes = per_axis(a.take(1, "kernel_size"), x, 1, {});
  return slides_of(x, sizes, per_axis(a.take(2, "stride"), x, 1, sizes),
                   per_axis(a.take(3, "padding"), x, 0, {0}), per_axis(dilation, x, 1, {1}),
                   !ceil_mode.is_none() && ceil_mode.integer() != 0);
}

Value max_pooling(TensorGraph& graph, Arguments& a) {
  const Tensor x = a.take(0).tensor();
  const Slides slides = pooling_slides(a, a.take(4, "dilation"), a.take(5, "ceil_mode"));
  return fresh(shaped::pool(graph, x, shaped::windows(x, slides, false), true));
}

Value average_pooling(TensorGraph& graph, Arguments& a) {
  const Tensor x = a.take(0).tensor();
  const Slides slides = pooling_slides(a, {}, a.take(4, "ceil_mode"));
  const bool counts_padding = a.take(5, "count_include_pad", Index{1}).integer() != 0;
  require(a.take(6, "divisor_override").is_none(), "its divisor_override is not read");
  return fresh(shaped::pool(graph, x, shaped::windows(x, slides, counts_padding), false));
}

Value adaptive_average(TensorGraph& graph, Arguments& a) {
  const Tensor x = a.take(0).tensor();
  const Shape space = shaped::space_of(x);
  const Shape sizes = per_axis(a.take(1), x, 1, {});
  std::vector<AxisWindows> axes;
  for (size_t k = 0; k < space.size(); ++k) {
    AxisWindows& axis = axes.emplace_back(AxisWindows{space[k], {}, {}});
    for (Index place = 0; place < sizes[k]; ++place) {
      axis.members.push_back(shaped::counting(place * space[k] / sizes[k],
                                              ((place + 1) * space[k] + sizes[k] - 1) / sizes[k]));
      axis.divisors.push_back(std::ssize(axis.members.back()));
    }
  }
  return fresh(shaped::pool(graph, x, axes, false));
}

/// The amounts go in pairs, from the last axis backward.
Value zero_padding(TensorGraph& graph, Arguments& a, const Value& fill) {
  Tensor x = a.take(0).tensor();
  const Shape amounts = a.take(1).integers();
  require(fill.is_none() || fill.number() == 0, "only padding with zeros is read");
  require(amounts.size() % 2 == 0 && amounts.size() <= 2 * x.rank(), "its amounts do not fit");
  shaped::require_moderate(amounts, -(1 << 20));
  for (size_t k = 0; k < amounts.size() / 2; ++k) {
    const size_t axis = x.rank() - 1 - k;
    x = graph.slice(x, axis, -amounts[2 * k], x.shape[axis] + amounts[2 * k + 1]);
  }
  return fresh(x);
}

Value pad(TensorGraph& graph, Arguments& a) {
  const Value mode = a.take(2, "mode", std::string("constant"));
  require(mode.as<std::string>() != nullptr && *mode.as<std::string>() == "constant",
          "only padding with zeros is read");
  return zero_padding(graph, a, a.take(3, "value"));
}

}  // namespace

const Operators& window_operators() {
  static const Operators operators{{"conv1d", conv},
                                   {"conv2d", conv},
                                   {"conv_transpose1d", conv_transpose},
                                   {"conv_transpose2d", conv_transpose},
                                   {"_convolution", traced_convolution},
                                   {"_convolution_mode", conv},
                                   {"max_pool1d", max_pooling},
                                   {"max_pool2d", max_pooling},
                                   {"avg_pool1d", average_pooling},
                                   {"avg_pool2d", average_pooling},
                                   {"adaptive_avg_pool1d", adaptive_average},
                                   {"adaptive_avg_pool2d", adaptive_average},
                                   {"pad", pad},
                                   {"constant_pad_nd", [](TensorGraph& graph, Arguments& a) {
                                      return zero_padding(graph, a, a.take(2, "value"));
                                    }}};
  return operators;
}

}  // namespace kinkbound::io::script
