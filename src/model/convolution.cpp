// Both directions unfold the input into one patch for each output position (im2col), a run of
// positions at a time, so that the work is in matrix products.
#include "model/convolution.hpp"

#include <algorithm>

#include "base/require.hpp"

namespace kinkbound {
namespace {

constexpr Index kLargestExtent = Index{1} << 20;
constexpr Index kMostImageValues = Index{1} << 30;
/// The unfolded patches stay in the second-level cache.
constexpr Index kPatchEntries = Index{1} << 17;
constexpr Index kLeastPatchColumns = 256;

/// Calls visit(tap, position - first, input row, count) for each run of `count` output positions in
/// [first, last) at which the tap meets `count` input rows that follow one another.
template <typename Visit>
void for_each_run(const Convolution& shape, Index group, Index first, Index last,
                  const Visit& visit) {
  const auto& [down, across] = shape.axes;
  const Index channels = shape.in_channels / shape.groups;
  for (Index tap = 0; tap < shape.taps(); ++tap) {
    const Index plane = (group * channels + tap / shape.kernel_area()) * shape.input_area();
    const Index kernel_row = tap % shape.kernel_area() / across.kernel;
    const Index offset = across.meets(0, tap % across.kernel);
    const Index least = offset >= 0 ? 0 : (across.stride - 1 - offset) / across.stride;
    const Index beyond =
        std::min(across.output,
                 std::max<Index>(across.input - offset + across.stride - 1, 0) / across.stride);
    for (Index row = first / across.output; row * across.output < last; ++row) {
      const Index input_row = down.meets(row, kernel_row);
      if (input_row < 0 || input_row >= down.input) {
        continue;
      }
      const Index start = row * across.output;
      const Index end = std::min(beyond, last - start);
      const Index line = plane + input_row * across.input + offset;
      for (Index column = std::max(least, first - start); column < end;) {
        const Index count = across.stride == 1 ? end - column : 1;
        visit(tap, start + column - first, line + column * across.stride, count);
        column += count;
      }
    }
  }
}

/// Calls step(group, first, last, patches) for runs of output positions.
template <typename T, typename Step>
void for_each_block(const Convolution& shape, Index images, const Step& step) {
  const Index columns = std::max(kPatchEntries / shape.taps(), kLeastPatchColumns);
  const Index block = std::clamp<Index>(columns / images, 1, shape.output_area());
  MatrixOf<T> patches(shape.taps(), block * images);
  for (Index group = 0; group < shape.groups; ++group) {
    for (Index first = 0; first < shape.output_area(); first += block) {
      step(group, first, std::min(first + block, shape.output_area()), patches);
    }
  }
}

/// The group's output channels at the positions [first, last), one row a channel.
template <typename T>
View<T> channel_rows(const Convolution& shape, View<T> images, Index group, Index first,
                     Index last) {
  const Index channels = shape.out_channels / shape.groups;
  const Index stride = shape.output_area() * images.cols;
  return {images.data + group * channels * stride + first * images.cols, channels,
          (last - first) * images.cols, stride};
}

template <typename T>
View<const T> group_kernel(const Convolution& shape, const MatrixOf<T>& kernel, Index group) {
  const Index channels = shape.out_channels / shape.groups;
  return View<const T>(kernel).row_range(group * channels, (group + 1) * channels);
}

}  // namespace

void validate(const Convolution& shape, const Matrix& kernel) {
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

template <typename T>
void convolve(View<T> out, const Convolution& shape, const MatrixOf<T>& kernel, View<const T> in) {
  const Index images = in.cols;
  for_each_block<T>(shape, images, [&](Index group, Index first, Index last, MatrixOf<T>& patches) {
    patches.setZero();
    for_each_run(shape, group, first, last, [&](Index tap, Index place, Index row, Index count) {
      std::copy_n(in.data + row * images, count * images, &patches(tap, place * images));
    });
    multiply(channel_rows(shape, out, group, first, last), group_kernel(shape, kernel, group),
             View<const T>(patches).col_range(0, (last - first) * images), 1, 1);
  });
}

template <typename T>
void convolve_transposed(View<T> out, const Convolution& shape, const MatrixOf<T>& kernel,
                         View<const T> in) {
  using Run = Eigen::Map<Eigen::Array<T, -1, 1>>;
  const Index images = in.cols;
  for_each_block<T>(shape, images, [&](Index group, Index first, Index last, MatrixOf<T>& patches) {
    multiply(View<T>(patches).col_range(0, (last - first) * images),
             group_kernel(shape, kernel, group).t(), channel_rows(shape, in, group, first, last));
    for_each_run(shape, group, first, last, [&](Index tap, Index place, Index row, Index count) {
      Run(out.data + row * images, count * images) +=
          Run(&patches(tap, place * images), count * images);
    });
  });
}

template void convolve(View<float>, const Convolution&, const FloatMatrix&, View<const float>);
template void convolve(View<double>, const Convolution&, const Matrix&, View<const double>);
template void convolve_transposed(View<float>, const Convolution&, const FloatMatrix&,
                                  View<const float>);
template void convolve_transposed(View<double>, const Convolution&, const Matrix&,
                                  View<const double>);

}  // namespace kinkbound
