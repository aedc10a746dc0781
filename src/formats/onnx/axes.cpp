#include "formats/onnx/axes.hpp"

#include <algorithm>
#include <utility>

#include "base/require.hpp"

namespace kinkbound::io {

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

Shape transposed_axes(Node& node) {
  Shape reversed = counting(0, node.input(0).rank());
  std::ranges::reverse(reversed);
  Shape axes = node.integers("perm").value_or(reversed);
  require(std::ranges::is_permutation(reversed, axes), "its 'perm' does not fit the shape {}",
          shape_text(node.input(0).shape));
  return axes;
}

shaped::Groups listed_groups(Node& node) {
  const Tensor& tensor = node.input(0);
  const Shape axes = input_or_attribute(node, 1, "axes").value_or(Shape());
  const bool none_means_all = node.integer("noop_with_empty_axes").value_or(0) == 0;
  return shaped::across_axes(tensor.shape,
                             axes.empty() && none_means_all ? counting(0, tensor.rank())
                                                            : checked_axes(axes, tensor.rank()),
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

shaped::Tensor TopK::first_of(const Node& node, const shaped::Tensor& sorted) const {
  return node.graph().slice(sorted, axis, 0, count);
}

}  // namespace kinkbound::io
