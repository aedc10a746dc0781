// A two-dimensional convolution with zero padding, on images stored channel by channel and then row
// by row. A one-dimensional convolution has one row.
#pragma once

#include <array>

#include "base/blas.hpp"

namespace kinkbound {

struct Convolution {
  /// At output position o, kernel entry k meets input position o * stride + k * dilation - padding.
  /// Positions outside the input hold 0.
  struct Axis {
    Index input = 1;
    Index output = 1;
    Index kernel = 1;
    Index stride = 1;
    Index dilation = 1;
    Index padding = 0;

    [[nodiscard]] Index meets(Index position, Index entry) const {
      return position * stride + entry * dilation - padding;
    }
    bool operator==(const Axis&) const = default;
  };

  Index in_channels = 1;
  Index out_channels = 1;
  Index groups = 1;
  /// Down the image, then across it.
  std::array<Axis, 2> axes{};

  [[nodiscard]] Index input_area() const { return axes[0].input * axes[1].input; }
  [[nodiscard]] Index output_area() const { return axes[0].output * axes[1].output; }
  [[nodiscard]] Index kernel_area() const { return axes[0].kernel * axes[1].kernel; }
  /// The kernel is a matrix of out_channels rows and this many columns: the group's input channels,
  /// each with its kernel entries row by row.
  [[nodiscard]] Index taps() const { return in_channels / groups * kernel_area(); }
  bool operator==(const Convolution&) const = default;
};

/// Throws InputError unless all counts are positive, within the limits, and fit the kernel.
void validate(const Convolution& shape, const Matrix& kernel);

/// out += C * in, and out += C' * in. Each column is one image, and rows follow with no gap.
template <typename T>
void convolve(View<T> out, const Convolution& shape, const MatrixOf<T>& kernel, View<const T> in);
template <typename T>
void convolve_transposed(View<T> out, const Convolution& shape, const MatrixOf<T>& kernel,
                         View<const T> in);

}  // namespace kinkbound
