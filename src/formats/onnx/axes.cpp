#include "formats/onnx/axes.hpp"

#include <algorithm>
#include <utility>

#include "base/require.hpp"

namespace kinkbound::io {
namespace {

Shape picked_shape(const Picks& picks) {
  Shape shape;
  for (const Shape& positions : picks) {
    shape.push_back(std::ssize(positions));
  }
  return shape;
}

Shape concatenated_shape(std::span<const Tensor> parts, Index axis) {
  Shape shape = parts[0].shape;
  for (size_t i = 1; i < parts.size(); ++i) {
    Shape part = parts[i].shape;
    const Index length = part.size() == shape.size() ? std::exchange(part[axis], shape[axis]) : 0;
    require(part == shape, "the shapes {} and {} do not match", shape_text(parts[0].shape),
            shape_text(parts[i].shape));
    shape[axis] += length;
  }
  return shape;
}

}  // namespace

std::optional<Shape> input_or_attribute(Node& node, size_t input, std::string_view name) {
  return node.has_input(input) ? node.constant_integers(input) : node.integers(name);
}

Shape checked_axes(const Shape& axes, Index rank) {
  require(std::cmp_less_equal(rank, kMaxRank), "a tensor has {} axes, over the limit of {}", rank,
          kMaxRank);
  Shape checked;
  for (const Index given : axes) {
    const Index axis = checked_axis(given, rank);
    require(std::ranges::count(checked, axis) == 0, "axis {} is listed twice", given);
    checked.push_back(axis);
  }
  return checked;
}

std::vector<bool> marked_axes(const Shape& axes, Index rank) {
  std::vector<bool> marked(rank);
  for (const Index axis : checked_axes(axes, rank)) {
    marked[axis] = true;
  }
  return marked;
}

Shape progression(Index count, Index first, Index step) {
  SparseWriter::require_entries(count);
  Shape positions(count);
  for (Index i = 0; i < count; ++i) {
    positions[i] = first + i * step;
  }
  return positions;
}

Picks whole_axes(const Shape& shape) {
  Picks picks;
  for (const Index length : shape) {
    picks.push_back(progression(length));
  }
  return picks;
}

std::vector<Index> picked_indices(const Shape& shape, const Picks& picks) {
  const Index count = element_count(picked_shape(picks));
  SparseWriter::require_entries(count);
  std::vector<Index> indices(count == 0 ? 0 : 1, 0);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    std::vector<Index> longer;
    longer.reserve(indices.size() * picks[axis].size());
    for (const Index outer : indices) {
      for (const Index position : picks[axis]) {
        longer.push_back(outer < 0 || position < 0 ? -1 : outer * shape[axis] + position);
      }
    }
    indices = std::move(longer);
  }
  return indices;
}

Tensor picked(const Tensor& tensor, const Picks& picks) {
  return mapped(LinearMap::selection(picked_indices(tensor.shape, picks), tensor.size()), tensor,
                picked_shape(picks));
}

Tensor concatenated(std::span<const Tensor> parts, Index axis) {
  const Shape shape = concatenated_shape(parts, axis);
  const Index count = element_count(shape);
  const Shape strides = strides_of(shape);

  Tensor joined;
  Index first = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    const Tensor& part = parts[i];
    std::vector<Index> sources(count, -1);
    Index source = 0;
    for (const Index target : strided_indices(part.shape, strides, first)) {
      sources[target] = source++;
    }
    const Tensor placed = mapped(LinearMap::selection(sources, part.size()), part, shape);
    joined = i == 0 ? placed : added(joined, placed);
    first += part.shape[axis] * strides[axis];
  }
  return joined;
}

shaped::Groups Reduction::groups() const {
  require(!sources.empty(), "it acts on a tensor with no elements");
  shaped::Groups all{shape, {}};
  for (auto first = sources.begin(); first != sources.end(); first += count) {
    all.members.emplace_back(first, first + count);
  }
  return all;
}

Reduction reduction_over(const Shape& shape, const Shape& axes, bool keeps_axes) {
  const std::vector<bool> marked = marked_axes(axes, std::ssize(shape));
  const Shape strides = strides_of(shape);
  Reduction reduction;
  Shape ordered_shape;
  Shape ordered_strides;
  for (const bool reduced : {false, true}) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (marked[axis] == reduced) {
        ordered_shape.push_back(shape[axis]);
        ordered_strides.push_back(strides[axis]);
      }
    }
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    reduction.count *= marked[axis] ? shape[axis] : 1;
    if (!marked[axis] || keeps_axes) {
      reduction.shape.push_back(marked[axis] ? 1 : shape[axis]);
    }
  }
  reduction.sources = strided_indices(ordered_shape, ordered_strides);
  SparseWriter::require_entries(element_count(reduction.shape));
  return reduction;
}

Reduction listed_reduction(Node& node) {
  const Tensor& tensor = node.input(0);
  const Shape axes = input_or_attribute(node, 1, "axes").value_or(Shape());
  const bool none_means_all = node.integer("noop_with_empty_axes").value_or(0) == 0;
  return reduction_over(tensor.shape,
                        axes.empty() && none_means_all ? progression(tensor.rank()) : axes,
                        node.integer("keepdims").value_or(1) != 0);
}

TopK::TopK(Node& node)
    : axis(checked_axis(node.integer("axis").value_or(-1), node.input(0).rank())),
      sign(node.integer("largest").value_or(1) != 0 ? 1 : -1) {
  const Index length = node.input(0).shape[axis];
  const Shape counts =
      node.has_input(1) ? node.constant_integers(1) : Shape{node.integer("k").value_or(0)};
  require(counts.size() == 1 && 1 <= counts[0] && counts[0] <= length,
          "it must take from 1 to {} values", length);
  count = counts[0];
  require(node.integer("sorted").value_or(1) != 0 || count == 1,
          "it leaves the order of its results to the runtime");
}

Tensor TopK::first_of(const Tensor& sorted) const {
  Picks picks = whole_axes(sorted.shape);
  picks[axis].resize(count);
  return picked(sorted, picks);
}

}  // namespace kinkbound::io
