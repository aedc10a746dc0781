// Where a sliding kernel meets its input. Convolutions and pooling share this.
#pragma once

#include <vector>

#include "formats/onnx/node.hpp"

namespace kinkbound::io {

/// One spatial axis. At output o, kernel entry k meets input o * stride + k * dilation - pad_begin.
/// In a transposed convolution, input and output swap these parts.
struct WindowAxis {
  Index input = 0;
  Index kernel = 1;
  Index stride = 1;
  Index dilation = 1;
  Index pad_begin = 0;
  Index pad_end = 0;
  Index output = 0;
  bool transposed = false;

  [[nodiscard]] Index extent() const { return (kernel - 1) * dilation + 1; }
  /// The input position, which may lie outside the input. Negative if there is none.
  [[nodiscard]] Index meets(Index position, Index entry) const;
};

using Window = std::vector<WindowAxis>;

/// These read the node's strides, dilations and padding. `input` includes batch and channels.
Window sliding_window(Node& node, const Shape& input, const Shape& kernel, bool ceil_mode);
Window pooling_window(Node& node, const Shape& input);
Window transposed_window(Node& node, const Shape& input, const Shape& kernel);

/// [batch, channels, the window's outputs...].
Shape window_output_shape(const Window& window, Index batch, Index channels);

/// Row-major places in one channel of the kernel and of the input.
struct Tap {
  Index kernel;
  Index input;
};

/// For each output position in row-major order, the taps that are not padding.
std::vector<std::vector<Tap>> window_taps(const Window& window);

}  // namespace kinkbound::io
