// Working along the axes of a tensor.
#pragma once

#include <optional>
#include <vector>

#include "formats/onnx/node.hpp"
#include "lower/tensor_graph.hpp"

namespace kinkbound::io {

/// A list that is the attribute `name` in older opsets, and an input in newer ones.
std::optional<Shape> input_or_attribute(Node& node, size_t input, std::string_view name);

/// Counted from 0, in the given order. Refuses an axis that is listed twice.
Shape checked_axes(const Shape& axes, Index rank);
std::vector<bool> marked_axes(const Shape& axes, Index rank);

/// first, first + step, ..., `count` of them.
Shape progression(Index count, Index first = 0, Index step = 1);

/// For each axis, the positions to take, in order. A negative one takes nothing.
using Picks = std::vector<Shape>;

Picks whole_axes(const Shape& shape);
/// For each element of the result, its row-major place in `shape`, or -1.
std::vector<Index> picked_indices(const Shape& shape, const Picks& picks);
/// Zero where nothing is taken.
Tensor picked(const Tensor& tensor, const Picks& picks);
/// There is at least one part.
Tensor concatenated(std::span<const Tensor> parts, Index axis);

/// Each element of the result gathers `count` consecutive entries of `sources`.
struct Reduction {
  Shape shape;
  Index count = 1;
  std::vector<Index> sources;

  /// Refuses a tensor with no elements.
  [[nodiscard]] shaped::Groups groups() const;
};

Reduction reduction_over(const Shape& shape, const Shape& axes, bool keeps_axes);
/// Of the first input, along the axes that a node of the Reduce family lists.
Reduction listed_reduction(Node& node);

/// The settings of a TopK node.
struct TopK {
  explicit TopK(Node& node);
  [[nodiscard]] Tensor first_of(const Tensor& sorted) const;

  Index axis;
  Index count = 0;
  /// 1 for the largest values, and -1 for the least.
  int sign;
};

}  // namespace kinkbound::io
