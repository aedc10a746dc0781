#include "io/torch/image_step.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "io/file.hpp"
#include "io/torch/activations.hpp"

namespace kinkbound::io {

std::optional<ImageStep::Kind> ImageStep::kind_of(std::string_view type) {
  static const std::map<std::string_view, Kind> kinds = {{"Conv", Kind::convolution},
                                                         {"ConvTranspose", Kind::transposed},
                                                         {"MaxPool", Kind::max},
                                                         {"AvgPool", Kind::average},
                                                         {"AdaptiveAvgPool", Kind::adaptive},
                                                         {"ZeroPad", Kind::pad},
                                                         {"UpsamplingNearest", Kind::upsample}};
  if (type == "Upsample") {
    return Kind::upsample;
  }
  const auto found = type.ends_with("1d") || type.ends_with("2d")
                         ? kinds.find(type.substr(0, type.size() - 2))
                         : kinds.end();
  return found == kinds.end() ? std::nullopt : std::optional(found->second);
}

bool ImageStep::is_one(const std::string& type) { return kind_of(type).has_value(); }

ImageStep::ImageStep(const Located& step, StepReader& reader)
    : kind_(kind_of(torch_nn_class(*step.value)).value_or(Kind::pad)),
      axes_(torch_nn_class(*step.value).ends_with("1d") ? 1 : 2) {
  if (kind_ >= Kind::adaptive) {
    read_resizing(step, reader);
    return;
  }
  read_window(step, reader);
  if (kind_ <= Kind::transposed) {
    read_convolution(step, reader);
  }
}

void ImageStep::read_window(const Located& step, const StepReader& reader) {
  const size_t count = axes_.size();
  const auto setting = [&](const char* name, const Shape& otherwise) {
    const Shape given = reader.integers(step, name, count);
    return given.empty() ? otherwise : given;
  };
  const Shape kernels = setting("kernel_size", Shape(count, 0));
  const Shape strides = setting("stride", kernels);
  const Shape dilations = setting("dilation", Shape(count, 1));
  const Shape added = setting("output_padding", Shape(count, 0));
  const std::string_view word = reader.text(step, "padding");
  const Shape pads = word.empty() ? setting("padding", Shape(count, 0)) : Shape(count, 0);
  for (size_t i = 0; i < count; ++i) {
    require(kernels[i] > 0 && strides[i] > 0 && dilations[i] > 0 &&
                (word.empty() || word == "same" || word == "valid"),
            "{} has a kernel, stride, dilation or padding that is not valid", step_text(step));
    const Index both = word == "same" ? dilations[i] * (kernels[i] - 1) : 2 * pads[i];
    axes_[i] = {{1, 1, kernels[i], strides[i], dilations[i], both / 2},
                kind_ == Kind::transposed ? added[i] : both - both / 2};
  }
  rounds_up_ = reader.integers(step, "ceil_mode", 1) == Shape{1};
  counts_padding_ = reader.integers(step, "count_include_pad", 1) == Shape{1};
  require(reader.integers(step, "return_indices", 1) != Shape{1} &&
              reader.integers(step, "divisor_override", 1).empty(),
          "{} is not read with these settings: export the model to ONNX", step_text(step));
}

void ImageStep::read_convolution(const Located& step, StepReader& reader) {
  const std::string_view mode = reader.text(step, "padding_mode");
  require(mode.empty() || mode == "zeros", "{} pads by {}, which is read only from ONNX",
          step_text(step), in_quotes(mode));
  Shape shape;
  kernel_ = reader.kernel(step, shape);
  const Shape groups = reader.integers(step, "groups", 1);
  groups_ = groups.empty() ? 1 : groups[0];
  require(
      groups_ > 0 && std::ranges::equal(std::span(shape).subspan(2), axes_, {}, {}, &Axis::kernel),
      "the weight of {} is {}, which does not fit its settings", step_text(step),
      shape_text(shape));
  const bool transposed = kind_ == Kind::transposed;
  in_channels_ = transposed ? shape[0] : shape[1] * groups_;
  const Index out_channels = transposed ? shape[1] * groups_ : shape[0];
  bias_ = reader.vector(step, "bias", element_count(Shape{out_channels}), 0);
}

void ImageStep::read_resizing(const Located& step, const StepReader& reader) {
  const size_t count = axes_.size();
  const Shape numbers =
      kind_ == Kind::pad
          ? reader.integers(step, "padding", 2 * count)
          : reader.integers(step, kind_ == Kind::adaptive ? "output_size" : "scale_factor", count);
  require(!numbers.empty() && (kind_ != Kind::upsample || reader.text(step, "mode") == "nearest"),
          "{} is not read with these settings: export the model to ONNX", step_text(step));
  for (size_t i = 0; i < count; ++i) {
    // Padding is listed from the last axis.
    const size_t pair = 2 * (count - 1 - i);
    axes_[i].padding = kind_ == Kind::pad ? numbers[pair] : 0;
    axes_[i].extra = kind_ == Kind::pad ? numbers[pair + 1] : numbers[i];
  }
}

ImageStep::Axis ImageStep::fitted(Axis axis, Index input) const {
  axis.input = input;
  const Index extent = (axis.kernel - 1) * axis.dilation + 1;
  if (kind_ == Kind::transposed) {
    axis.output = (input - 1) * axis.stride + extent - 2 * axis.padding + axis.extra;
  } else if (kind_ == Kind::adaptive || kind_ == Kind::upsample) {
    axis.output = (kind_ == Kind::upsample ? input : 1) * axis.extra;
  } else {
    const Index room =
        axis.padding + input + axis.extra - extent + (rounds_up_ ? axis.stride - 1 : 0);
    axis.output = room < 0 ? 0 : room / axis.stride + 1;
    if (rounds_up_ && axis.meets(axis.output - 1, 0) >= input) {
      --axis.output;  // the last window would start in the padding
    }
  }
  return axis;
}

std::optional<Shape> ImageStep::output_shape(const Shape& input) const {
  if (input.size() != axes_.size() + 1 || (in_channels_ != 0 && input[0] != in_channels_)) {
    return std::nullopt;
  }
  Shape shape = {in_channels_ != 0 ? bias_.size() : input[0]};
  Index count = shape[0];
  for (size_t i = 0; i < axes_.size(); ++i) {
    const Index length = shape.emplace_back(fitted(axes_[i], input[i + 1]).output);
    if (length < 1 || length > kMostGraphValues / count) {
      return std::nullopt;
    }
    count *= length;
  }
  return shape;
}

bool ImageStep::reads_all(const Shape& input) const {
  for (size_t i = 0; i < axes_.size() && kind_ != Kind::transposed && kind_ < Kind::adaptive; ++i) {
    const Axis axis = fitted(axes_[i], input[i + 1]);
    if (axis.meets(axis.output - 1, axis.kernel - 1) < axis.input - 1) {
      return false;
    }
  }
  return true;
}

AxisWindows ImageStep::windows(const Axis& axis) const {
  if (kind_ < Kind::adaptive) {
    return sliding_windows(axis, counts_padding_, axis.extra);
  }
  AxisWindows found{axis.input, {}, {}};
  for (Index position = 0; position < axis.output; ++position) {
    // Upsampling by a whole factor is adaptive pooling to a greater length.
    Index first = position * axis.input / axis.output;
    Index end = ((position + 1) * axis.input + axis.output - 1) / axis.output;
    if (kind_ == Kind::pad) {
      first = std::clamp<Index>(position - axis.padding, 0, axis.input);
      end = std::clamp<Index>(position - axis.padding + 1, 0, axis.input);
    }
    Shape& members = found.members.emplace_back(end - first);
    std::iota(members.begin(), members.end(), first);
    found.divisors.push_back(std::max<Index>(end - first, 1));
  }
  return found;
}

LinearOperator ImageStep::convolution(const Shape& input) const {
  const bool transposed = kind_ == Kind::transposed;
  Convolution shape{in_channels_, bias_.size(), groups_};
  for (size_t i = 0; i < axes_.size(); ++i) {
    Axis axis = fitted(axes_[i], input[i + 1]);
    if (transposed) {
      std::swap(axis.input, axis.output);
    }
    shape.axes.at(2 - axes_.size() + i) = static_cast<const Convolution::Axis&>(axis);
  }
  if (transposed) {
    std::swap(shape.in_channels, shape.out_channels);
    return LinearOperator::transposed_convolution(shape, kernel_);
  }
  return LinearOperator::convolution(shape, kernel_);
}

GraphBuilder::Value ImageStep::apply(GraphBuilder& builder, GraphBuilder::Value x,
                                     Shape& shape) const {
  const Shape input = shape;
  shape = output_shape(input).value_or(Shape());
  require(!shape.empty(), "it does not take the shape {}", shape_text(input));
  if (kind_ <= Kind::transposed) {
    return builder.apply(x, convolution(input),
                         per_channel(bias_, element_count(shape) / shape[0]));
  }
  std::vector<AxisWindows> all;
  for (size_t i = 0; i < axes_.size(); ++i) {
    all.push_back(windows(fitted(axes_[i], input[i + 1])));
  }
  return kind_ == Kind::max ? max_pool(builder, x, shape[0], all)
                            : builder.apply(x, average_pool(shape[0], all));
}

Vector per_channel(const Vector& values, Index count) {
  Vector spread(values.size() * count);
  for (Index channel = 0; channel < values.size(); ++channel) {
    spread.segment(channel * count, count).setConstant(values[channel]);
  }
  return spread;
}

}  // namespace kinkbound::io
