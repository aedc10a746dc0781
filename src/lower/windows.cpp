#include "lower/windows.hpp"

#include <algorithm>
#include <bit>

#include "base/require.hpp"

namespace kinkbound::io::shaped {
namespace {

/// Row-major places in one channel of the kernel and of the input.
struct Tap {
  Index kernel;
  Index input;
};

/// The position of the input, which may lie outside it.
Index met_position(const Convolution::Axis& axis, Index position, Index entry, bool transposed) {
  if (!transposed) {
    return axis.meets(position, entry);
  }
  const Index spread = position - axis.meets(0, entry);
  return spread % axis.stride == 0 ? spread / axis.stride : -1;
}

/// For each position of the result in one channel, the taps that are not padding.
std::vector<std::vector<Tap>> taps_of(const Slides& slides, bool transposed) {
  Index most = 1;
  for (const Convolution::Axis& axis : slides) {
    require_weights(most *= axis.output);
    require_weights(most *= axis.kernel);
  }
  std::vector<std::vector<Tap>> taps = {{{0, 0}}};
  for (const Convolution::Axis& axis : slides) {
    std::vector<std::vector<Tap>> longer(taps.size() * axis.output);
    for (Index place = 0; place < std::ssize(longer); ++place) {
      for (const Tap& tap : taps[place / axis.output]) {
        for (Index entry = 0; entry < axis.kernel; ++entry) {
          const Index met = met_position(axis, place % axis.output, entry, transposed);
          if (0 <= met && met < axis.input) {
            longer[place].push_back(
                {tap.kernel * axis.kernel + entry, tap.input * axis.input + met});
          }
        }
      }
    }
    taps = std::move(longer);
  }
  return taps;
}

/// A sparse step on x, or on the kernel if that depends on the input. `shape` is the result's.
LinearMap convolution_matrix(const Tensor& x, const Tensor& kernel, const Slides& slides,
                             const Shape& shape, Index groups, bool transposed) {
  const std::vector<std::vector<Tap>> taps = taps_of(slides, transposed);
  const Index inputs = x.shape[1] / groups;
  const Index outputs = shape[1] / groups;
  const Index pairs = element_count(Shape{shape[0], shape[1], inputs});
  Index count = 0;
  std::ranges::for_each(taps, [&](const auto& some) { count += std::ssize(some); });
  require_weights(pairs * count);
  const Index area = strides_of(x.shape)[1];
  const Index kernel_area = strides_of(kernel.shape)[1];
  const bool on_image = kernel.is_constant();
  const Tensor& fixed = on_image ? kernel : x;
  const std::span<const double> weights = fixed.constants();
  const auto filter_of = [&](Index channel, Index input) {
    return transposed ? (channel / outputs * inputs + input) * outputs + channel % outputs
                      : channel * inputs + input;
  };
  SparseRows<double> rows;
  rows.reset((on_image ? x : kernel).size());
  for (Index plane = 0; plane < shape[0] * shape[1]; ++plane) {
    for (const std::vector<Tap>& position : taps) {
      for (Index i = 0; i < inputs && !position.empty(); ++i) {
        const Index filter = filter_of(plane % shape[1], i);
        for (const Tap& tap : position) {
          const Index pixel = (plane / outputs * inputs + i) * area + tap.input;
          const Index entry = filter * kernel_area + tap.kernel;
          rows.add(on_image ? pixel : entry, weights[on_image ? entry : pixel]);
        }
      }
      rows.end_row();
    }
  }
  return LinearMap(std::move(rows), fixed.rounded);
}

/// Several images are one convolution with that many times the groups. A transposed one has the
/// form of the convolution that it is the transpose of. One axis of space becomes one row.
LinearMap convolution_step(Index images, const Tensor& kernel, const Slides& slides, Index groups,
                           bool transposed) {
  Convolution form{images * groups * kernel.shape[1], images * kernel.shape[0], images * groups};
  std::ranges::copy(slides, form.axes.end() - std::ssize(slides));
  for (size_t k = 0; transposed && k < form.axes.size(); ++k) {
    std::swap(form.axes[k].input, form.axes[k].output);
  }
  element_count(Shape{images, kernel.size()});
  Matrix rows = Eigen::Map<const Matrix>(kernel.constants().data(), kernel.shape[0],
                                         kernel.size() / kernel.shape[0])
                    .replicate(images, 1);
  return {(transposed ? LinearOperator::transposed_convolution : LinearOperator::convolution)(
              form, std::move(rows)),
          kernel.rounded};
}

}  // namespace

void require_moderate(const Shape& numbers, Index least) {
  constexpr Index kMost = Index{1} << 20;
  for (const Index number : numbers) {
    require(number >= least && number <= kMost,
            "a window's size, stride or padding is {}, but must be from {} to {}", number, least,
            kMost);
  }
}

Index window_count(const Convolution::Axis& axis, Index padding_after, bool ceil_mode) {
  const Index room = axis.padding + axis.input + padding_after - extent(axis);
  const Index count = (room + (ceil_mode ? axis.stride - 1 : 0) + axis.stride) / axis.stride;
  return ceil_mode && (count - 1) * axis.stride >= axis.padding + axis.input ? count - 1 : count;
}

Index keep_length(Convolution::Axis& axis) {
  axis.output = (axis.input + axis.stride - 1) / axis.stride;
  return (axis.output - 1) * axis.stride + extent(axis) - axis.input;
}

Tensor convolve(TensorGraph& graph, const Tensor& x, const Tensor& kernel, Slides slides,
                Index groups, bool transposed) {
  require(x.rank() == slides.size() + 2 && kernel.rank() == x.rank() && kernel.size() > 0 &&
              groups >= 1 && kernel.shape[0] % groups == 0 &&
              x.shape[1] == (transposed ? kernel.shape[0] : kernel.shape[1] * groups),
          "shapes do not match: a kernel of {} in {} groups is given {}", shape_text(kernel.shape),
          groups, shape_text(x.shape));
  Shape shape{x.shape[0], transposed ? kernel.shape[1] * groups : kernel.shape[0]};
  for (size_t k = 0; k < slides.size(); ++k) {
    require(slides[k].kernel == kernel.shape[k + 2], "a kernel of {} does not fit its window",
            shape_text(kernel.shape));
    require(slides[k].output > 0, "the window does not fit into the shape {}", shape_text(x.shape));
    slides[k].input = x.shape[k + 2];
    shape.push_back(slides[k].output);
  }
  entry_count(shape);
  const Style& style = graph.style();
  const bool is_sparse = slides.size() > 2 || !kernel.is_constant() || style.multiplies_out() ||
                         (style.is_lazy() && x.is_constant());
  const LinearMap map = is_sparse
                            ? convolution_matrix(x, kernel, slides, shape, groups, transposed)
                            : convolution_step(x.shape[0], kernel, slides, groups, transposed);
  graph.spend(is_sparse ? map.step.sparse_rows().entry_count() : map.step.weight().size());
  return graph.apply(kernel.is_constant() ? x : kernel, map, shape);
}

Tensor add_to_channels(TensorGraph& graph, const Tensor& x, const Tensor& bias) {
  Shape shape(x.rank() - 1, 1);
  shape[0] = x.shape[1];
  return graph.add(x, reshaped(bias, shape));
}

Tensor pool(TensorGraph& graph, const Tensor& x, const std::vector<AxisWindows>& axes,
            bool largest) {
  Shape shape(x.shape.begin(), x.shape.end() - std::ssize(axes));
  const Index planes = entry_count(shape);
  bool rounded = false;
  for (const AxisWindows& axis : axes) {
    shape.push_back(std::ssize(axis.members));
    rounded = rounded || !std::ranges::all_of(axis.divisors, [](Index divisor) {
                return std::has_single_bit(static_cast<size_t>(divisor));
              });
  }
  require(element_count(shape) > 0, "the window does not fit into the shape {}",
          shape_text(x.shape));
  if (largest) {
    return graph.pooled_maxima(x, axes, shape);
  }
  const LinearOperator step = average_pool(planes, axes);
  graph.spend(step.sparse_rows().entry_count());
  return graph.apply(x, {step, rounded}, shape);
}

Tensor blended(TensorGraph& graph, const Tensor& x, size_t axis, const std::vector<Blend>& blends,
               bool rounded) {
  Shape shape = x.shape;
  shape[axis] = std::ssize(blends);
  const Index inner = strides_of(shape)[axis];
  const Index count = entry_count(shape);
  graph.spend(4 * count);
  SparseRows<double> rows;
  rows.reset(x.size());
  for (Index row = 0; row < count; ++row) {
    const Index line = row / inner;
    for (const auto& [position, weight] : blends[line % shape[axis]]) {
      rows.add((line / shape[axis] * x.shape[axis] + position) * inner + row % inner, weight);
    }
    rows.end_row();
  }
  return graph.apply(x, LinearMap(std::move(rows), rounded), shape);
}

}  // namespace kinkbound::io::shaped
