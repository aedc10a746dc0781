// Convolutions and pooling on tensors of [images, channels, one or two axes of space].
#pragma once

#include "lower/tensor_graph.hpp"

namespace kinkbound::io::shaped {

/// One for each axis of space. Their `input` is filled in from the tensor.
using Slides = std::vector<Convolution::Axis>;

/// The lengths in space. Throws InputError for a tensor of another form.
Shape space_of(const Tensor& x);
/// Throws InputError unless all are small enough for products of a few not to overflow.
void require_moderate(const Shape& numbers, Index least);
inline Index extent(const Convolution::Axis& axis) { return (axis.kernel - 1) * axis.dilation + 1; }

/// `kernel` is [outputs, inputs / groups, space].
Tensor convolve(TensorGraph& graph, const Tensor& x, const Tensor& kernel, const Slides& slides,
                Index groups);
/// `kernel` is [inputs, outputs / groups, space], and each slide's `output` is the result's length.
Tensor convolve_transposed(TensorGraph& graph, const Tensor& x, const Tensor& kernel,
                           const Slides& slides, Index groups);
/// Adds one number to each channel.
Tensor add_to_channels(TensorGraph& graph, const Tensor& x, const Tensor& bias);

/// With `counts_padding` an average counts the padding, which is the same at both ends.
std::vector<AxisWindows> windows(const Tensor& x, const Slides& slides, bool counts_padding);
/// The largest entry of each window, or else their mean, over any number of last axes.
Tensor pool(TensorGraph& graph, const Tensor& x, const std::vector<AxisWindows>& axes,
            bool largest);
/// The entries that differ only along `axes`, which keep a length of 1.
Groups across_axes(const Shape& shape, const Shape& axes);
Tensor means(TensorGraph& graph, const Tensor& x, const Groups& groups);

}  // namespace kinkbound::io::shaped
