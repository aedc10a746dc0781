// Working along the axes of a tensor.
#pragma once

#include <optional>
#include <vector>

#include "io/onnx/node.hpp"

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

}  // namespace kinkbound::io
