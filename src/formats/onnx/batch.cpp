#include "formats/onnx/batch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/onnx/axes.hpp"
#include "formats/onnx/steps.hpp"

namespace kinkbound::io {
namespace {

template <typename Iterator>
bool repeats_in(Iterator begin, Index count, Index copies) {
  return count % copies == 0 && std::equal(begin + count / copies, begin + count, begin);
}

// A batch of images is read as one convolution with that many times the groups.
std::optional<LinearOperator> one_row_convolution(const LinearOperator& step, Index copies) {
  Convolution shape = step.shape();
  if (shape.groups % copies != 0 ||
      !repeats_in(step.weight().data(), step.weight().size(), copies)) {
    return std::nullopt;
  }
  shape.groups /= copies;
  shape.in_channels /= copies;
  shape.out_channels /= copies;
  return convolution_step(shape, step.weight().topRows(shape.out_channels),
                          step.kind() == LinearOperator::Kind::transposed_convolution);
}

std::optional<LinearOperator> one_row_step(const LinearOperator& step, Index copies) {
  if (step.is_convolution()) {
    return one_row_convolution(step, copies);
  }
  const Index rows = step.rows() / copies;
  const Index cols = step.cols() / copies;
  if (step.kind() == LinearOperator::Kind::identity) {
    return LinearOperator::identity(rows);
  }
  const auto entries = [&](Index copy, Index row) {
    std::vector<std::pair<Index, double>> found;
    step.for_each_in_row(copy * rows + row, [&](Index column, double value) {
      if (value != 0) {
        found.emplace_back(column - copy * cols, value);
      }
    });
    return found;
  };
  SparseRows<double> block;
  block.reset(cols);
  for (Index row = 0; row < rows; ++row) {
    // An entry outside the first block would have to repeat past the last column.
    const auto first = entries(0, row);
    for (Index copy = 1; copy < copies; ++copy) {
      if (entries(copy, row) != first) {
        return std::nullopt;
      }
    }
    for (const auto& [column, value] : first) {
      block.add(column, value);
    }
    block.end_row();
  }
  return sparse_or_dense(std::move(block));
}

// For the operators that leave all other axes alone. An empty list may stand for any axis.
std::optional<Shape> axes_acted_on(const Operator& op, Node& node) {
  if (op.name == "Concat" || op.name == "Split" || op.name == "Gather") {
    return Shape{node.integer("axis").value_or(0)};
  }
  if (op.name == "Slice") {
    return input_or_attribute(node, 3, "axes").value_or(Shape());
  }
  if (op.name.starts_with("Reduce") || op.name == "Squeeze" || op.name == "Unsqueeze") {
    return input_or_attribute(node, 1, "axes").value_or(Shape());
  }
  return std::nullopt;
}

}  // namespace

std::optional<Graph> one_row_graph(const Graph& graph, Index copies) {
  std::vector<GraphNode> nodes = graph.nodes();
  for (GraphNode& node : nodes) {
    if (node.coupling()) {
      return std::nullopt;
    }
    std::vector<Activation> activations = node.activations();
    const Index count = std::ssize(activations);
    if (!repeats_in(node.bias.data(), node.size(), copies) ||
        (count > 1 && !repeats_in(activations.begin(), count, copies))) {
      return std::nullopt;
    }
    node.bias.conservativeResize(node.size() / copies);
    activations.resize(count > 1 ? node.size() : count);
    node.rule = std::move(activations);
    for (GraphTerm& term : node.terms) {
      std::optional<LinearOperator> step = one_row_step(term.step, copies);
      if (!step) {
        return std::nullopt;
      }
      term.step = std::move(*step);
    }
  }
  GraphBuilder builder(nodes[0].size());
  return builder.finish(append_nodes(builder, GraphBuilder::input(), nodes));
}

void note_fixed_batch(Index copies, Notes& notes) {
  notes.assume(fmt::format("the first axis is a batch of {}: this is one row's network", copies));
}

bool keeps_rows_apart(const Operator& op, Node& node, const Tensor& result, bool from_shape) {
  static const std::set<std::string_view> by_row = {
      "Conv",          "ConvTranspose",      "AveragePool", "GlobalAveragePool", "MaxPool",
      "GlobalMaxPool", "BatchNormalization", "Identity",    "Dropout",           "Cast",
      "CastLike"};
  if (result.rank() == 0 || result.shape[0] != 1) {
    return false;
  }
  // A matrix with other rows than these would fit no later weights.
  if (from_shape || (op.name == "Reshape" && result.rank() == 2)) {
    return op.name == "Reshape" && result.rank() == 2;
  }
  if (op.name.ends_with("Softmax") && result.head.empty()) {
    return softmax_axes(node, result.rank())[0] > 0;
  }
  if (is_elementwise(op) || by_row.contains(op.name)) {
    for (size_t i = 0; i < node.input_count(); ++i) {
      if (node.has_input(i) && !node.input(i).is_constant() &&
          node.input(i).rank() != result.rank()) {
        return false;
      }
    }
    return true;
  }
  if (op.name == "Gemm" || op.name == "MatMul") {
    const bool adds_constant = !node.has_input(2) || node.input(2).is_constant();
    return node.input(1).is_constant() && node.input(1).rank() <= 2 && node.input(0).rank() >= 2 &&
           adds_constant && node.integer("transA").value_or(0) == 0;
  }
  if (op.name == "Flatten") {
    return node.integer("axis").value_or(1) == 1;
  }
  if (op.name == "Transpose") {
    return node.integers("perm").value_or(Shape{1})[0] == 0;
  }
  const Shape target = op.name == "Reshape" ? node.constant_integers(1) : Shape{1};
  return target[0] <= 0 && std::count(target.begin() + 1, target.end(), -1) == 0;
}

bool keeps_fixed_rows_apart(const Operator& op, Node& node, const Tensor& result, bool from_shape) {
  if (from_shape || result.rank() == 0 || result.shape[0] != 1) {
    return false;
  }
  if (op.name == "Reshape") {
    const Index first = node.constant_integers(1)[0];
    return first <= 0 || first == node.reading().fixed_batch;
  }
  const std::optional<Shape> axes = axes_acted_on(op, node);
  if (!axes) {
    return keeps_rows_apart(op, node, result, false);
  }
  const Index rank = op.name == "Unsqueeze" ? result.rank() : node.input(0).rank();
  return !axes->empty() && !marked_axes(*axes, rank)[0];
}

}  // namespace kinkbound::io
