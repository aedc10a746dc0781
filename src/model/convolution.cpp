#include "model/convolution.hpp"

#include <algorithm>

#include "base/require.hpp"

namespace kinkbound {

void validate(const Convolution& shape, const Matrix& kernel) {
  constexpr Index kLargestExtent = Index{1} << 20;
  constexpr Index kMostImageValues = Index{1} << 30;
  const auto in_range = [](Index count) { return count >= 1 && count <= kLargestExtent; };
  for (const Convolution::Axis& axis : shape.axes) {
    require(in_range(axis.input) && in_range(axis.output) && in_range(axis.kernel) &&
                in_range(axis.stride) && in_range(axis.dilation) &&
                axis.padding >= -kLargestExtent && axis.padding <= kLargestExtent,
            "a convolution's sizes, strides and dilations must be from 1 to {}", kLargestExtent);
  }
  require(in_range(shape.in_channels) && in_range(shape.out_channels) && in_range(shape.groups) &&
              shape.in_channels % shape.groups == 0 && shape.out_channels % shape.groups == 0,
          "a convolution cannot split {} and {} channels into {} groups", shape.in_channels,
          shape.out_channels, shape.groups);
  require(std::max(shape.in_channels * shape.input_area(),
                   shape.out_channels * shape.output_area()) <= kMostImageValues,
          "a convolution's input or output is over the limit of {} values", kMostImageValues);
  require(kernel.rows() == shape.out_channels && kernel.cols() == shape.taps(),
          "shapes do not match: a convolution's kernel is {} x {}, not {} x {}", kernel.rows(),
          kernel.cols(), shape.out_channels, shape.taps());
}

}  // namespace kinkbound
