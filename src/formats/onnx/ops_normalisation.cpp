// Normalisation by the values' own statistics, norms and attention.
#include <algorithm>
#include <cmath>

#include "base/require.hpp"
#include "formats/onnx/axes.hpp"
#include "formats/onnx/constants.hpp"
#include "formats/onnx/operators.hpp"
#include "lower/functions.hpp"

namespace kinkbound::io {
namespace {

double epsilon_of(Node& node) {
  node.ignore("stash_type");
  return node.real("epsilon").value_or(1e-5F);
}

template <auto Normalise>
Tensor read_norm_of_last_axes(Node& node) {
  const shaped::Tensor x = node.operand(0);
  const Index rank = node.input(0).rank();
  const Index first = checked_axis(node.integer("axis").value_or(-1), rank);
  const shaped::Tensor scale = node.operand(1);
  return node.result(Normalise(node.graph(), x, shaped::across_axes(x.shape, counting(first, rank)),
                               epsilon_of(node), scale, node.operand(2, 0)));
}

Tensor normalised_by_channels(Node& node, Index count) {
  const shaped::Tensor x = node.operand(0);
  const shaped::Groups groups = shaped::channel_groups(x.shape, count);
  // Before opset 21, GroupNormalization has one number for each group.
  const auto per_channel = [&](size_t input) {
    const Index given = node.input(input).size();
    require(given == x.shape[1] || (given == count && node.reading().opset < 21),
            "the shapes {} and {} do not match", shape_text(x.shape),
            shape_text(node.input(input).shape));
    shaped::Selection each = shaped::strided({given, x.shape[1] / given}, {1, 0});
    each.shape = {x.shape[1]};
    each.shape.resize(x.rank() - 1, 1);
    return node.graph().select(node.operand(input), std::move(each));
  };
  const shaped::Tensor scale = per_channel(1);
  return node.result(
      shaped::layer_norm(node.graph(), x, groups, epsilon_of(node), scale, per_channel(2)));
}

Tensor read_group_normalization(Node& node) {
  return normalised_by_channels(node, node.integer("num_groups").value_or(0));
}

Tensor read_instance_normalization(Node& node) {
  return normalised_by_channels(node, node.input(0).rank() > 1 ? node.input(0).shape[1] : 0);
}

Tensor read_unit_vectors(Node& node) {
  shaped::TensorGraph& graph = node.graph();
  const shaped::Tensor x = node.operand(0);
  const shaped::Groups groups = shaped::across_axes(x.shape, {node.integer("axis").value_or(-1)});
  const Index order = node.integer("p").value_or(2);
  require(order == 1 || order == 2, "its 'p' is {}, but must be 1 or 2", order);
  shaped::Tensor norms = shaped::norms(graph, x, groups, static_cast<double>(order));
  if (norms.is_constant()) {  // a vector of zeros stays as it is
    norms = graph.map(norms, [](double norm) { return norm == 0 ? 1 : norm; });
  }
  return node.result(graph.divide(x, norms));
}

shaped::Tensor nonlinear_reduction(Node& node) {
  shaped::TensorGraph& graph = node.graph();
  const shaped::Tensor x = node.operand(0);
  const shaped::Groups groups = listed_groups(node);
  if (node.op() == "ReduceSumSquare") {
    return shaped::totals(graph, graph.activate(x, "square"), groups);
  }
  if (node.op() == "ReduceLogSum") {
    return graph.activate(shaped::totals(graph, x, groups), "log");
  }
  if (node.op() == "ReduceLogSumExp") {
    return graph.coupled(x, groups, {LogSumExp{std::ssize(groups.members[0])}});
  }
  return shaped::norms(graph, x, groups, node.op() == "ReduceL1" ? 1 : 2);
}

Tensor read_nonlinear_reduction(Node& node) {
  Tensor result = node.result(node.graph().step_by_step([&] { return nonlinear_reduction(node); }));
  if (is_float(result.element)) {
    return result;
  }
  result.rounded = node.constant(0).rounded;
  return worked_out({result}, [](Numbers x) { return x[0]; });
}

Tensor read_attention(Node& node) {
  shaped::TensorGraph& graph = node.graph();
  node.ignore("softmax_precision");
  node.ignore("qk_matmul_output_mode");
  require(node.real("softcap").value_or(0) == 0, "its 'softcap' is not read");
  const auto by_heads = [&](size_t input, const char* attribute) {
    const Index heads = node.integer(attribute).value_or(0);
    const shaped::Tensor x = node.operand(input);
    require(x.rank() == 4 || (x.rank() == 3 && heads > 0), "the shape {} tells no heads",
            shape_text(x.shape));
    return x.rank() == 4 ? x
                         : graph.transpose(shaped::reshaped(x, {x.shape[0], x.shape[1], heads, -1}),
                                           {0, 2, 1, 3});
  };
  const shaped::Tensor queries = by_heads(0, "q_num_heads");
  const shaped::Tensor keys = by_heads(1, "kv_num_heads");
  const shaped::Tensor values = by_heads(2, "kv_num_heads");
  shaped::Attention settings{node.real("scale"), {}, node.integer("is_causal").value_or(0) != 0};
  if (node.has_input(3)) {
    const Tensor& mask = node.input(3);
    // A shorter one is padded, and not broadcast.
    require(mask.rank() > 0 && mask.shape.back() == keys.shape[2],
            "its mask of {} does not cover all keys", shape_text(mask.shape));
    settings.mask =
        is_float(mask.element) ? node.operand(3) : shaped::additive_mask(graph, node.operand(3));
  }
  const shaped::Tensor mixed = shaped::attention(graph, queries, keys, values, settings);
  return node.result(node.input(0).rank() == 4
                         ? mixed
                         : shaped::reshaped(graph.transpose(mixed, {0, 2, 1, 3}),
                                            {mixed.shape[0], mixed.shape[2], -1}));
}

}  // namespace

std::span<const Operator> normalisation_operators() {
  constexpr auto kLayerNorm = step_by_step<read_norm_of_last_axes<shaped::layer_norm>>;
  constexpr auto kRmsNorm = step_by_step<read_norm_of_last_axes<shaped::rms_norm>>;
  static constexpr Operator kTable[] = {
      {"LayerNormalization", Role::joint, 3, kLayerNorm},
      {"RMSNormalization", Role::joint, 2, kRmsNorm},
      {"SimplifiedLayerNormalization", Role::joint, 2, kRmsNorm},
      {"GroupNormalization", Role::joint, 3, step_by_step<read_group_normalization>},
      {"InstanceNormalization", Role::joint, 3, step_by_step<read_instance_normalization>},
      {"LpNormalization", Role::joint, 1, step_by_step<read_unit_vectors>},
      {"ReduceL1", Role::joint, 2, read_nonlinear_reduction},
      {"ReduceL2", Role::joint, 2, read_nonlinear_reduction},
      {"ReduceSumSquare", Role::joint, 2, read_nonlinear_reduction},
      {"ReduceLogSum", Role::joint, 2, read_nonlinear_reduction},
      {"ReduceLogSumExp", Role::joint, 2, read_nonlinear_reduction, true},
      {"Attention", Role::joint, 4, step_by_step<read_attention>, true}};
  return kTable;
}

}  // namespace kinkbound::io
