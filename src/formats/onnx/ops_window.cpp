// Convolutions and pooling.
#include <algorithm>
#include <bit>

#include "base/require.hpp"
#include "formats/onnx/bridge.hpp"
#include "formats/onnx/operators.hpp"
#include "formats/onnx/steps.hpp"
#include "formats/onnx/window.hpp"
#include "lower/pooling.hpp"

namespace kinkbound::io {
namespace {

Index tap_count(const std::vector<std::vector<Tap>>& taps) {
  Index count = 0;
  for (const std::vector<Tap>& position : taps) {
    count += std::ssize(position);
  }
  return count;
}

/// How the weights of a convolution join channels. The counts are those of one group.
struct Filters {
  Index groups;
  Index inputs;
  Index outputs;
  bool transposed;

  /// Which kernel leads to an output channel from one of its group's inputs.
  [[nodiscard]] Index kernel(Index channel, Index input) const {
    return transposed ? (channel / outputs * inputs + input) * outputs + channel % outputs
                      : channel * inputs + input;
  }
};

Filters filters_of(Node& node, bool transposed) {
  const Shape& input = node.input(0).shape;
  const Shape& weights = node.constant(1).shape;
  const Index groups = node.integer("group").value_or(1);
  require(groups >= 1 && weights[0] % groups == 0 && element_count(weights) > 0 &&
              input[1] == (transposed ? weights[0] : weights[1] * groups),
          "the shapes {} and {} do not match, with 'group' {}", shape_text(input),
          shape_text(weights), groups);
  return {groups, input[1] / groups, transposed ? weights[1] : weights[0] / groups, transposed};
}

LinearMap convolution_map(const Tensor& input, const Tensor& weights, const Filters& filters,
                          const Window& window) {
  const auto taps = window_taps(window);
  const Index channels = filters.groups * filters.outputs;
  const Index image_size = element_count(std::span(input.shape).subspan(2));
  const Index kernel_size = element_count(std::span(weights.shape).subspan(2));
  SparseWriter map;
  SparseWriter::require_entries(element_count(Shape{input.shape[0], channels, filters.inputs}) *
                                tap_count(taps));
  for (Index plane = 0; plane < input.shape[0] * channels; ++plane) {
    const Index first_image = plane / filters.outputs * filters.inputs;
    for (const std::vector<Tap>& position : taps) {
      for (Index i = 0; i < filters.inputs && !position.empty(); ++i) {
        const auto kernel =
            weights.values().subspan(filters.kernel(plane % channels, i) * kernel_size);
        for (const Tap& tap : position) {
          map.add((first_image + i) * image_size + tap.input, kernel[tap.kernel]);
        }
      }
      map.end_row();
    }
  }
  return {std::move(map), input.size(), weights.offset.rounded()};
}

Convolution::Axis convolution_axis(const WindowAxis& axis) {
  return {axis.transposed ? axis.output : axis.input,
          axis.transposed ? axis.input : axis.output,
          axis.kernel,
          axis.stride,
          axis.dilation,
          axis.pad_begin};
}

// A transposed convolution stores the kernel of the convolution that it is the transpose of. Each
// image of a batch gets groups of its own.
LinearOperator convolution_operator(const Tensor& input, const Tensor& weights,
                                    const Filters& filters, const Window& window) {
  const Index batch = input.shape[0];
  Convolution shape{batch * filters.groups * weights.shape[1], batch * weights.shape[0],
                    batch * filters.groups};
  std::ranges::transform(window, shape.axes.end() - std::ssize(window), convolution_axis);
  element_count(Shape{batch, weights.size()});
  const Eigen::Map<const Matrix> kernel(weights.values().data(), weights.shape[0],
                                        weights.size() / weights.shape[0]);
  return convolution_step(shape, kernel.replicate(batch, 1), filters.transposed);
}

Tensor convolution(Node& node, bool transposed) {
  const Tensor& input = node.input(0);
  const Tensor& weights = node.constant(1);
  require(input.rank() >= 3 && weights.rank() == input.rank(), "the shapes {} and {} do not match",
          shape_text(input.shape), shape_text(weights.shape));
  const Shape kernel(weights.shape.begin() + 2, weights.shape.end());
  require(node.integers("kernel_shape").value_or(kernel) == kernel,
          "its 'kernel_shape' does not match the weights' shape {}", shape_text(weights.shape));
  const Filters filters = filters_of(node, transposed);
  const Window window = transposed ? transposed_window(node, input.shape, kernel)
                                   : sliding_window(node, input.shape, kernel, false);
  const Index channels = filters.groups * filters.outputs;
  const Shape shape = window_output_shape(window, input.shape[0], channels);
  Tensor result = input.steps != nullptr && window.size() <= 2
                      ? input.steps->applied(convolution_operator(input, weights, filters, window),
                                             weights.rounded(), input, shape)
                      : mapped(convolution_map(input, weights, filters, window), input, shape);
  if (!node.has_input(2)) {
    return result;
  }
  Shape per_channel(input.rank() - 1, 1);
  per_channel[0] = channels;
  return added(result, reshaped(node.input(2), per_channel));
}

Tensor read_conv(Node& node) { return convolution(node, false); }
Tensor read_conv_transpose(Node& node) { return convolution(node, true); }

// Padding counts, but not what `ceil_mode` lets a window reach beyond it.
Index padded_window_size(const Window& window, Index position) {
  Index size = 1;
  for (size_t i = window.size(); i-- > 0;) {
    const WindowAxis& axis = window[i];
    const Index room = axis.input + axis.pad_end - axis.meets(position % axis.output, 0);
    size *= std::min(axis.kernel, (room + axis.dilation - 1) / axis.dilation);
    position /= axis.output;
  }
  return size;
}

Tensor read_average_pool(Node& node) {
  const Tensor& input = node.input(0);
  const bool counts_padding = node.integer("count_include_pad").value_or(0) != 0;
  const Window window = pooling_window(node, input.shape);
  const Shape shape = window_output_shape(window, input.shape[0], input.shape[1]);
  const auto overhangs = [](const WindowAxis& axis) {
    return axis.meets(axis.output - 1, axis.kernel - 1) >= axis.input + axis.pad_end;
  };
  if (counts_padding && std::ranges::any_of(window, overhangs)) {
    node.reading().assume(
        "AveragePool with ceil_mode and count_include_pad does not count what a window reaches "
        "beyond the padding, as in PyTorch: some runtimes do count it");
  }
  const auto taps = window_taps(window);
  const Index planes = shape[0] * shape[1];
  const Index image_size = input.size() / planes;
  SparseWriter map;
  SparseWriter::require_entries(planes * tap_count(taps));
  bool rounded = false;
  for (Index plane = 0; plane < planes; ++plane) {
    for (Index position = 0; position < std::ssize(taps); ++position) {
      const Index count =
          counts_padding ? padded_window_size(window, position) : std::ssize(taps[position]);
      require(count > 0, "a window holds only padding, so it has no average");
      rounded = rounded || !std::has_single_bit(static_cast<size_t>(count));
      for (const Tap& tap : taps[position]) {
        map.add(plane * image_size + tap.input, 1 / static_cast<double>(count));
      }
      map.end_row();
    }
  }
  return mapped({std::move(map), input.size(), rounded}, input, shape);
}

Tensor read_max_pool(Node& node) {
  const Tensor& input = node.input(0);
  node.ignore("storage_order");  // of the indices, which are not read
  const Window window = pooling_window(node, input.shape);
  const Shape shape = window_output_shape(window, input.shape[0], input.shape[1]);
  std::vector<AxisWindows> axes;
  for (const WindowAxis& axis : window) {
    axes.push_back(sliding_windows(convolution_axis(axis)));
  }
  Bridge bridge(node);
  return bridge.result(bridge.graph().pooled_maxima(bridge.input(0), axes, shape));
}

}  // namespace

std::span<const Operator> window_operators() {
  static constexpr Operator kTable[] = {{"Conv", Role::layer, 3, read_conv},
                                        {"ConvTranspose", Role::layer, 3, read_conv_transpose},
                                        {"MaxPool", Role::joint, 1, read_max_pool},
                                        {"AveragePool", Role::affine, 1, read_average_pool}};
  return kTable;
}

}  // namespace kinkbound::io
