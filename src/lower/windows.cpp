#include "lower/windows.hpp"

#include <algorithm>

#include "base/require.hpp"

namespace kinkbound::io::shaped {
namespace {

/// With the tensor's channels as both inputs and outputs. One axis of space becomes one row.
Convolution plane_geometry(const Tensor& x, const Slides& slides) {
  const Shape space = space_of(x);
  require(slides.size() == space.size(), "a window of {} axes is given the shape {}", slides.size(),
          shape_text(x.shape));
  Convolution geometry{x.shape[0] * x.shape[1], x.shape[0] * x.shape[1]};
  for (size_t k = 0; k < slides.size(); ++k) {
    Convolution::Axis& axis = geometry.axes[k + 2 - slides.size()] = slides[k];
    axis.input = space[k];
    require(axis.output > 0, "the window does not fit into the shape {}", shape_text(x.shape));
    require_moderate({axis.output, axis.kernel, axis.stride, axis.dilation}, 1);
  }
  return geometry;
}

Shape result_shape(const Tensor& x, Index planes, const Slides& slides) {
  Shape shape{x.shape[0], planes / x.shape[0]};
  std::ranges::transform(slides, std::back_inserter(shape), &Convolution::Axis::output);
  entry_count(shape);
  return shape;
}

/// Several images are one convolution with that many times the groups.
Matrix kernel_rows(TensorGraph& graph, const Tensor& kernel, const Slides& slides, Index images) {
  const std::vector<double>& numbers = kernel.constants();
  const bool fits = kernel.rank() == slides.size() + 2 &&
                    std::ranges::equal(std::span(kernel.shape).subspan(2), slides, {}, {},
                                       &Convolution::Axis::kernel);
  require(fits, "a kernel of {} does not fit its window", shape_text(kernel.shape));
  graph.spend(images * std::ssize(numbers));
  return Eigen::Map<const Matrix>(numbers.data(), kernel.shape[0],
                                  std::ssize(numbers) / kernel.shape[0])
      .replicate(images, 1);
}

}  // namespace

Shape space_of(const Tensor& x) {
  require(x.rank() == 3 || x.rank() == 4,
          "it is read for images with channels and one or two axes of space, and is given {}",
          shape_text(x.shape));
  return {x.shape.begin() + 2, x.shape.end()};
}

void require_moderate(const Shape& numbers, Index least) {
  constexpr Index kMost = Index{1} << 20;
  for (const Index number : numbers) {
    require(number >= least && number <= kMost,
            "a window's size, stride or padding is {}, but must be from {} to {}", number, least,
            kMost);
  }
}

Tensor convolve(TensorGraph& graph, const Tensor& x, const Tensor& kernel, const Slides& slides,
                Index groups) {
  Convolution geometry = plane_geometry(x, slides);
  Matrix rows = kernel_rows(graph, kernel, slides, x.shape[0]);
  require_moderate({groups}, 1);
  geometry.out_channels = rows.rows();
  geometry.groups = x.shape[0] * groups;
  return graph.apply(x, LinearOperator::convolution(geometry, std::move(rows)),
                     result_shape(x, geometry.out_channels, slides));
}

Tensor convolve_transposed(TensorGraph& graph, const Tensor& x, const Tensor& kernel,
                           const Slides& slides, Index groups) {
  Convolution geometry = plane_geometry(x, slides);
  Matrix rows = kernel_rows(graph, kernel, slides, x.shape[0]);
  require_moderate({groups}, 1);
  geometry.in_channels = x.shape[0] * kernel.shape[1] * groups;
  geometry.groups = x.shape[0] * groups;
  for (Convolution::Axis& axis : geometry.axes) {
    std::swap(axis.input, axis.output);
  }
  return graph.apply(x, LinearOperator::transposed_convolution(geometry, std::move(rows)),
                     result_shape(x, geometry.in_channels, slides));
}

Tensor add_to_channels(TensorGraph& graph, const Tensor& x, const Tensor& bias) {
  Shape shape(space_of(x).size() + 1, 1);
  shape[0] = x.shape[1];
  return graph.add(x, reshaped(bias, shape));
}

std::vector<AxisWindows> windows(const Tensor& x, const Slides& slides, bool counts_padding) {
  const Convolution geometry = plane_geometry(x, slides);
  std::vector<AxisWindows> axes;
  for (const Convolution::Axis& axis : std::span(geometry.axes).last(slides.size())) {
    axes.push_back(sliding_windows(axis, counts_padding, axis.padding));
  }
  return axes;
}

Tensor pool(TensorGraph& graph, const Tensor& x, const std::vector<AxisWindows>& axes,
            bool largest) {
  Shape shape(x.shape.begin(), x.shape.end() - std::ssize(axes));
  const Index planes = entry_count(shape);
  for (const AxisWindows& axis : axes) {
    shape.push_back(std::ssize(axis.members));
  }
  if (largest) {
    return graph.pooled_maxima(x, axes, shape);
  }
  const LinearOperator step = average_pool(planes, axes);
  graph.spend(step.sparse_rows().entry_count());
  graph.assume_rounding();
  return graph.apply(x, step, shape);
}

Groups across_axes(const Shape& shape, const Shape& axes) {
  Groups groups{shape, {}};
  for (const Index axis : axes) {
    groups.shape[checked_axis(axis, shape.size())] = 1;
  }
  groups.members.resize(entry_count(groups.shape));
  const Places owners = broadcast(groups.shape, shape).places;
  for (Index place = 0; place < std::ssize(owners); ++place) {
    groups.members[owners[place]].push_back(place);
  }
  return groups;
}

Tensor means(TensorGraph& graph, const Tensor& x, const Groups& groups) {
  std::vector<double> factors;
  factors.reserve(groups.members.size());
  for (const Places& members : groups.members) {
    factors.push_back(1 / static_cast<double>(members.size()));
  }
  return graph.sums(x, groups, factors);
}

}  // namespace kinkbound::io::shaped
