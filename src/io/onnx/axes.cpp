#include "io/onnx/axes.hpp"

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

}  // namespace kinkbound::io
