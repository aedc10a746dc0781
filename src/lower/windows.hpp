// Convolutions, pooling and resampling, on tensors of [images, channels, axes of space].
#pragma once

#include "lower/tensor_graph.hpp"

namespace kinkbound::io::shaped {

/// One for each axis of space. Its `input` is the tensor's length, and its `output` the result's.
using Slides = std::vector<Convolution::Axis>;

/// Throws InputError unless all are small enough for products of a few not to overflow.
void require_moderate(const Shape& numbers, Index least);
inline Index extent(const Convolution::Axis& axis) { return (axis.kernel - 1) * axis.dilation + 1; }

/// How many windows fit, which is not positive if none does. With `ceil_mode` a last window may
/// reach past the padding, if it starts before it.
Index window_count(const Convolution::Axis& axis, Index padding_after, bool ceil_mode);
/// Sets the output to one window for each stride, and returns the padding that this takes in all.
/// That is negative if there is input to spare.
Index keep_length(Convolution::Axis& axis);
/// Of a transposed convolution, before its padding is taken off.
inline Index reach(const Convolution::Axis& axis) {
  return (axis.input - 1) * axis.stride + extent(axis);
}

/// `kernel` is [outputs, inputs / groups, space], or if `transposed` [inputs, outputs / groups,
/// space]. Either it or x is constant. The slides' `input` is filled in from x.
Tensor convolve(TensorGraph& graph, const Tensor& x, const Tensor& kernel, Slides slides,
                Index groups, bool transposed = false);
/// Adds one number to each channel.
Tensor add_to_channels(TensorGraph& graph, const Tensor& x, const Tensor& bias);

/// The largest entry of each window, or else their mean, over any number of last axes.
Tensor pool(TensorGraph& graph, const Tensor& x, const std::vector<AxisWindows>& axes,
            bool largest);

/// For one position of a result: the positions that it reads, and their weights.
using Blend = std::map<Index, double>;
/// Along one axis, which gets one position for each blend.
Tensor blended(TensorGraph& graph, const Tensor& x, size_t axis, const std::vector<Blend>& blends,
               bool rounded);

}  // namespace kinkbound::io::shaped
