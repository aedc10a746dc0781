// Convolutions and pooling.
#include <algorithm>

#include "base/require.hpp"
#include "formats/onnx/operators.hpp"
#include "lower/windows.hpp"

namespace kinkbound::io {
namespace {

struct WindowAxis : Convolution::Axis {
  Index pad_end = 0;

  /// Whether the last window reaches beyond the padding.
  [[nodiscard]] bool overhangs() const { return meets(output - 1, kernel - 1) >= input + pad_end; }
};

using Window = std::vector<WindowAxis>;

enum class AutoPad : std::uint8_t { none, valid, same_upper, same_lower };

// Its default is `least`. The upper limit keeps all arithmetic on positions from overflowing.
Shape window_attribute(Node& node, std::string_view name, size_t count, Index least) {
  Shape values = node.integers(name).value_or(Shape(count, least));
  require(values.size() == count, "its '{}' has {} values, but takes {}", name, values.size(),
          count);
  for (const Index value : values) {
    require(least <= value && value <= kMaxElements, "its '{}' holds {}, outside {} to {}", name,
            value, least, kMaxElements);
  }
  return values;
}

AutoPad read_auto_pad(Node& node) {
  const std::string text = node.text("auto_pad").value_or("NOTSET");
  if (text == "NOTSET" || text.empty()) {
    return AutoPad::none;
  }
  require(std::ranges::all_of(node.integers("pads").value_or(Shape()),
                              [](Index pad) { return pad == 0; }),
          "it has both 'auto_pad' and 'pads': keep one");
  if (text == "VALID") {
    return AutoPad::valid;
  }
  require(text == "SAME_UPPER" || text == "SAME_LOWER",
          "its 'auto_pad' is none of NOTSET, VALID, SAME_UPPER and SAME_LOWER");
  return text == "SAME_UPPER" ? AutoPad::same_upper : AutoPad::same_lower;
}

bool keeps_size(AutoPad mode) { return mode == AutoPad::same_upper || mode == AutoPad::same_lower; }

void share_padding(WindowAxis& axis, Index total, AutoPad mode) {
  axis.padding = mode == AutoPad::same_upper ? total / 2 : total - total / 2;
  axis.pad_end = total - axis.padding;
}

Window window_axes(Node& node, const Shape& input, const Shape& kernel) {
  const size_t rank = kernel.size();
  require(rank >= 1 && input.size() == rank + 2,
          "a kernel of {} does not fit the shape {}: batch and channels come first",
          shape_text(kernel), shape_text(input));
  require(element_count(kernel) > 0 && element_count(input) > 0, "its kernel or input is empty");
  const Shape strides = window_attribute(node, "strides", rank, 1);
  const Shape dilations = window_attribute(node, "dilations", rank, 1);
  const Shape pads = window_attribute(node, "pads", 2 * rank, 0);
  Window window;
  for (size_t i = 0; i < rank; ++i) {
    window.push_back(
        {{input[i + 2], 1, kernel[i], strides[i], dilations[i], pads[i]}, pads[rank + i]});
  }
  return window;
}

void pad_to_same_size(WindowAxis& axis, AutoPad mode) {
  const Index total = shaped::keep_length(axis);
  // With input to spare, some runtimes start at its edge and others centre the windows.
  require(total >= (mode == AutoPad::same_upper ? -1 : -2),
          "runtimes disagree on 'auto_pad' with a stride so far over the kernel: use 'pads'");
  share_padding(axis, std::max<Index>(total, 0), mode);
}

void count_windows(WindowAxis& axis, AutoPad mode, bool ceil_mode) {
  axis.output = shaped::window_count(axis, axis.pad_end, ceil_mode);
  require(axis.output > 0, "its kernel spans {}, more than the padded input's {}",
          shaped::extent(axis), axis.padding + axis.input + axis.pad_end);
  require(mode == AutoPad::none || !axis.overhangs(),
          "runtimes disagree on 'ceil_mode' with 'auto_pad': use 'pads'");
}

Window sliding_window(Node& node, const Shape& input, const Shape& kernel, bool ceil_mode) {
  const AutoPad mode = read_auto_pad(node);
  Window window = window_axes(node, input, kernel);
  for (WindowAxis& axis : window) {
    if (keeps_size(mode)) {
      pad_to_same_size(axis, mode);
    } else {
      count_windows(axis, mode, ceil_mode);
    }
  }
  return window;
}

Window pooling_window(Node& node, const Shape& input) {
  Window window = sliding_window(node, input, node.integers("kernel_shape").value_or(Shape()),
                                 node.integer("ceil_mode").value_or(0) != 0);
  // onnxruntime pads for the kernel without its dilation, and the standard for all that it spans.
  const auto is_dilated = [](const WindowAxis& axis) {
    return shaped::extent(axis) != axis.kernel;
  };
  require(!keeps_size(read_auto_pad(node)) || std::ranges::none_of(window, is_dilated),
          "runtimes disagree on 'auto_pad' with 'dilations': use 'pads'");
  return window;
}

Window transposed_window(Node& node, const Shape& input, const Shape& kernel) {
  const AutoPad mode = read_auto_pad(node);
  Window window = window_axes(node, input, kernel);
  const Shape extra = window_attribute(node, "output_padding", window.size(), 0);
  const bool is_sized = node.integers("output_shape").has_value();
  const Shape sizes = window_attribute(node, "output_shape", window.size(), 1);
  for (size_t i = 0; i < window.size(); ++i) {
    WindowAxis& axis = window[i];
    const Index full = shaped::reach(axis) + extra[i];
    if (is_sized || keeps_size(mode)) {
      axis.output = is_sized ? sizes[i] : axis.input * axis.stride;
      require(full >= axis.output || (is_sized && !keeps_size(mode) && full + 1 == axis.output),
              "runtimes disagree on an output of {} where the kernel reaches {}: use 'pads' and "
              "'output_padding'",
              axis.output, full);
      share_padding(axis, std::max<Index>(full - axis.output, 0), mode);
    } else {
      axis.output = full - axis.padding - axis.pad_end;
      require(axis.output > 0, "its 'pads' leave no output");
    }
  }
  return window;
}

Tensor read_convolution(Node& node) {
  const bool transposed = node.op() == "ConvTranspose";
  const Tensor& input = node.input(0);
  const Tensor& weights = node.constant(1);
  require(input.rank() >= 3 && weights.rank() == input.rank(), "the shapes {} and {} do not match",
          shape_text(input.shape), shape_text(weights.shape));
  const Shape kernel(weights.shape.begin() + 2, weights.shape.end());
  require(node.integers("kernel_shape").value_or(kernel) == kernel,
          "its 'kernel_shape' does not match the weights' shape {}", shape_text(weights.shape));
  const Window window = transposed ? transposed_window(node, input.shape, kernel)
                                   : sliding_window(node, input.shape, kernel, false);
  const shaped::Tensor result =
      shaped::convolve(node.graph(), input, weights, {window.begin(), window.end()},
                       node.integer("group").value_or(1), transposed);
  return node.result(
      node.has_input(2) ? shaped::add_to_channels(node.graph(), result, node.input(2)) : result);
}

Tensor read_pool(Node& node) {
  const bool largest = node.op() == "MaxPool";
  if (largest) {
    node.ignore("storage_order");  // of the indices, which are not read
  }
  const bool counts_padding = !largest && node.integer("count_include_pad").value_or(0) != 0;
  std::vector<AxisWindows> axes;
  for (const WindowAxis& axis : pooling_window(node, node.input(0).shape)) {
    axes.push_back(sliding_windows(axis, counts_padding, axis.pad_end));
    if (counts_padding && axis.overhangs()) {
      node.reading().assume(
          "AveragePool with ceil_mode and count_include_pad does not count what a window reaches "
          "beyond the padding, as in PyTorch: some runtimes do count it");
    }
  }
  return node.result(shaped::pool(node.graph(), node.input(0), axes, largest));
}

}  // namespace

std::span<const Operator> window_operators() {
  static constexpr Operator kTable[] = {{"Conv", Role::layer, 3, read_convolution},
                                        {"ConvTranspose", Role::layer, 3, read_convolution},
                                        {"MaxPool", Role::joint, 1, read_pool},
                                        {"AveragePool", Role::affine, 1, read_pool}};
  return kTable;
}

}  // namespace kinkbound::io
