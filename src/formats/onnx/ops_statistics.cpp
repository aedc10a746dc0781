// Sums, means and extremes along axes, and normalisation by stored statistics.
#include <algorithm>

#include "base/require.hpp"
#include "formats/onnx/axes.hpp"
#include "formats/onnx/operators.hpp"
#include "lower/functions.hpp"

namespace kinkbound::io {
namespace {

// A global pool reduces each channel.
shaped::Groups reduced_groups_of(Node& node) {
  const Tensor& tensor = node.input(0);
  if (node.op().starts_with("Reduce")) {
    return listed_groups(node);
  }
  require(tensor.rank() >= 2, "the shape {} has no channels", shape_text(tensor.shape));
  return shaped::across_axes(tensor.shape, counting(2, tensor.rank()));
}

Tensor read_reduce_sum(Node& node) {
  return node.result(shaped::totals(node.graph(), node.input(0), listed_groups(node)));
}

Tensor read_reduce_mean(Node& node) {
  require(is_float(node.input(0).element), "a mean of integers is not read");
  return node.result(shaped::means(node.graph(), node.input(0), reduced_groups_of(node)));
}

Tensor read_reduce_extreme(Node& node) {
  return node.result(shaped::extremes(node.graph(), node.input(0), reduced_groups_of(node),
                                      node.op() != "ReduceMin"));
}

// Exporters write a sort as this.
Tensor read_top_k(Node& node) {
  const Tensor& tensor = node.input(0);
  const TopK top(node);
  shaped::Groups groups = shaped::across_axes(tensor.shape, {top.axis});
  if (top.count == 1) {
    return node.result(shaped::extremes(node.graph(), tensor, groups, top.sign > 0));
  }
  if (top.sign < 0) {
    std::ranges::for_each(groups.members, std::ranges::reverse);
  }
  return node.result(top.first_of(node, node.graph().sorted(tensor, groups)));
}

Tensor read_cumulative_sum(Node& node) {
  const Shape axes = node.constant_integers(1);
  require(axes.size() == 1, "it takes one axis, but has {}", axes.size());
  const shaped::Groups groups = shaped::running_groups(node.input(0).shape, axes[0],
                                                       node.integer("exclusive").value_or(0) != 0,
                                                       node.integer("reverse").value_or(0) != 0);
  return node.result(shaped::totals(node.graph(), node.input(0), groups));
}

Tensor read_batch_normalization(Node& node) {
  const Tensor& tensor = node.input(0);
  node.ignore("momentum");
  // Before opset 14, further outputs are the only sign of training.
  require(node.integer("training_mode").value_or(0) == 0 && node.output_count() == 1,
          "it is in training mode, so it is not affine: export the model in evaluation mode");
  require(tensor.rank() >= 1, "a scalar has no channels");
  // With 'spatial' 0, each element of a sample may have statistics of its own.
  const bool per_element = node.integer("spatial").value_or(1) == 0 && node.input(1).rank() > 1;
  const Shape stored = per_element ? Shape(tensor.shape.begin() + 1, tensor.shape.end())
                                   : Shape{tensor.rank() == 1 ? 1 : tensor.shape[1]};
  for (size_t i = 1; i <= 4; ++i) {
    require(node.constant(i).shape == stored, "the shapes {} and {} do not match",
            shape_text(tensor.shape), shape_text(node.input(i).shape));
  }
  Shape aligned = stored;
  aligned.resize(tensor.rank() - 1, 1);

  const auto given = [&](size_t input) { return reshaped(node.input(input), aligned); };
  return node.result(shaped::batch_norm(node.graph(), tensor, given(3), given(4),
                                        node.real("epsilon").value_or(1e-5F), given(1), given(2)));
}

}  // namespace

std::span<const Operator> statistics_operators() {
  static constexpr Operator kTable[] = {
      {"ReduceSum", Role::affine, 2, read_reduce_sum},
      {"ReduceMean", Role::affine, 2, read_reduce_mean},
      {"ReduceMax", Role::joint, 2, read_reduce_extreme, true},
      {"ReduceMin", Role::joint, 2, read_reduce_extreme, true},
      {"GlobalMaxPool", Role::joint, 1, read_reduce_extreme},
      {"TopK", Role::joint, 2, read_top_k},
      {"CumSum", Role::affine, 2, read_cumulative_sum},
      {"GlobalAveragePool", Role::affine, 1, read_reduce_mean},
      {"BatchNormalization", Role::affine, 5, read_batch_normalization}};
  return kTable;
}

}  // namespace kinkbound::io
