#include "formats/onnx/window.hpp"

#include <algorithm>

#include "base/require.hpp"

namespace kinkbound::io {
namespace {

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
  axis.pad_begin = mode == AutoPad::same_upper ? total / 2 : total - total / 2;
  axis.pad_end = total - axis.pad_begin;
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
    window.push_back({input[i + 2], kernel[i], strides[i], dilations[i], pads[i], pads[rank + i]});
  }
  return window;
}

void pad_to_same_size(WindowAxis& axis, AutoPad mode) {
  axis.output = (axis.input + axis.stride - 1) / axis.stride;
  const Index total = (axis.output - 1) * axis.stride + axis.extent() - axis.input;
  // With input to spare, some runtimes start at its edge and others centre the windows.
  require(total >= (mode == AutoPad::same_upper ? -1 : -2),
          "runtimes disagree on 'auto_pad' with a stride so far over the kernel: use 'pads'");
  share_padding(axis, std::max<Index>(total, 0), mode);
}

void count_windows(WindowAxis& axis, AutoPad mode, bool ceil_mode) {
  const Index room = axis.pad_begin + axis.input + axis.pad_end - axis.extent();
  const Index overhang = ceil_mode ? axis.stride - 1 : 0;
  require(room + overhang >= 0, "its kernel spans {}, more than the padded input's {}",
          axis.extent(), room + axis.extent());
  axis.output = (room + overhang) / axis.stride + 1;
  if (ceil_mode && (axis.output - 1) * axis.stride >= axis.pad_begin + axis.input) {
    --axis.output;  // the last window would start in the padding
  }
  require(mode == AutoPad::none || (axis.output - 1) * axis.stride <= room,
          "runtimes disagree on 'ceil_mode' with 'auto_pad': use 'pads'");
}

}  // namespace

Index WindowAxis::meets(Index position, Index entry) const {
  if (!transposed) {
    return position * stride + entry * dilation - pad_begin;
  }
  const Index spread = position + pad_begin - entry * dilation;
  return spread % stride == 0 ? spread / stride : -1;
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
  const auto is_dilated = [](const WindowAxis& axis) { return axis.extent() != axis.kernel; };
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
    axis.transposed = true;
    const Index full = (axis.input - 1) * axis.stride + axis.extent() + extra[i];
    if (is_sized || keeps_size(mode)) {
      axis.output = is_sized ? sizes[i] : axis.input * axis.stride;
      require(full >= axis.output || (is_sized && !keeps_size(mode) && full + 1 == axis.output),
              "runtimes disagree on an output of {} where the kernel reaches {}: use 'pads' and "
              "'output_padding'",
              axis.output, full);
      share_padding(axis, std::max<Index>(full - axis.output, 0), mode);
    } else {
      axis.output = full - axis.pad_begin - axis.pad_end;
      require(axis.output > 0, "its 'pads' leave no output");
    }
  }
  return window;
}

Shape window_output_shape(const Window& window, Index batch, Index channels) {
  Shape shape = {batch, channels};
  for (const WindowAxis& axis : window) {
    shape.push_back(axis.output);
  }
  SparseWriter::require_entries(element_count(shape));
  return shape;
}

std::vector<std::vector<Tap>> window_taps(const Window& window) {
  Index most = 1;
  for (const WindowAxis& axis : window) {
    SparseWriter::require_entries(most *= axis.output);
    SparseWriter::require_entries(most *= axis.kernel);
  }
  std::vector<std::vector<Tap>> taps = {{{0, 0}}};
  for (const WindowAxis& axis : window) {
    std::vector<std::vector<Tap>> longer(taps.size() * axis.output);
    for (Index position = 0; position < std::ssize(longer); ++position) {
      for (const Tap& tap : taps[position / axis.output]) {
        for (Index entry = 0; entry < axis.kernel; ++entry) {
          const Index met = axis.meets(position % axis.output, entry);
          if (0 <= met && met < axis.input) {
            longer[position].push_back(
                {tap.kernel * axis.kernel + entry, tap.input * axis.input + met});
          }
        }
      }
    }
    taps = std::move(longer);
  }
  return taps;
}

}  // namespace kinkbound::io
