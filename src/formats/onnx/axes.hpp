// Working along the axes of a tensor.
#pragma once

#include <optional>
#include <vector>

#include "formats/onnx/node.hpp"

namespace kinkbound::io {

/// A list that is the attribute `name` in older opsets, and an input in newer ones.
std::optional<Shape> input_or_attribute(Node& node, size_t input, std::string_view name);

/// Counted from 0, in the given order. Refuses an axis that is listed twice.
Shape checked_axes(const Shape& axes, Index rank);
std::vector<bool> marked_axes(const Shape& axes, Index rank);

/// Of a Transpose.
Shape transposed_axes(Node& node);
/// Of the first input, along the axes that a node of the Reduce family lists.
shaped::Groups listed_groups(Node& node);

/// The settings of a TopK node.
struct TopK {
  explicit TopK(Node& node);
  [[nodiscard]] shaped::Tensor first_of(const Node& node, const shaped::Tensor& sorted) const;

  Index axis;
  Index count = 0;
  /// 1 for the largest values, and -1 for the least.
  int sign;
};

}  // namespace kinkbound::io
