// Products of matrices.
#include <algorithm>
#include <cctype>

#include "formats/aten/operators.hpp"
#include "lower/functions.hpp"
#include "lower/windows.hpp"

namespace kinkbound::io::aten {
namespace {

/// All but matmul take operands of fixed ranks, and so tell which shape the input has.
Tensor checked_product(const Call& call, const Tensor& left, const Tensor& right) {
  static const std::map<std::string_view, std::pair<size_t, size_t>> ranks{
      {"mm", {2, 2}},  {"addmm", {2, 2}},   {"mv", {2, 1}},  {"addmv", {2, 1}},
      {"bmm", {3, 3}}, {"baddbmm", {3, 3}}, {"dot", {1, 1}}, {"vdot", {1, 1}}};
  const auto found = ranks.find(call.name);
  require(found == ranks.end() || found->second == std::pair(left.rank(), right.rank()),
          "shapes do not match: {} and {}", shape_text(left.shape), shape_text(right.shape));
  return matrix_product(call.graph, left, right);
}

Value matmul(const Call& call) {
  return fresh(checked_product(call, call.self(), call.tensor("other")));
}

Value addmm(const Call& call) {
  TensorGraph& graph = call.graph;
  const Tensor product = checked_product(call, call.tensor("mat1"), call.tensor("mat2"));
  require(shaped::broadcast_shape(call.self().shape, product.shape) == product.shape,
          "shapes do not match: it adds {} to {}", shape_text(call.self().shape),
          shape_text(product.shape));
  const Tensor shift = graph.multiply(call.self(), scalar(call.number("beta", 1)));
  return fresh(graph.add(graph.multiply(product, scalar(call.number("alpha", 1))), shift));
}

Value linear(const Call& call) {
  TensorGraph& graph = call.graph;
  const Tensor weight = call.tensor("weight");
  const Tensor product = weight.rank() == 2 && weight.is_constant()
                             ? graph.dense(call.self(), weight)
                             : matrix_product(graph, call.self(),
                                              weight.rank() < 2 ? weight : mirrored(graph, weight));
  return fresh(call["bias"].is_none() ? product : graph.add(product, call.tensor("bias")));
}

Value bilinear(const Call& call) {
  TensorGraph& graph = call.graph;
  const Tensor weight = call.tensor("weight");
  const Tensor second = call.tensor("other");
  require(weight.rank() == 3 && second.rank() > 0, "shapes do not match: {} and {}",
          shape_text(weight.shape), shape_text(second.shape));
  const Tensor rows = graph.dense(second, reshaped(weight, {-1, weight.shape[2]}));
  const Tensor products =
      matrix_product(graph, reshaped(rows, {-1, weight.shape[0], weight.shape[1]}),
                     reshaped(call.self(), {-1, weight.shape[1], 1}));
  Shape shape = second.shape;
  shape.back() = weight.shape[0];
  const Tensor result = reshaped(products, shape);
  return fresh(call["bias"].is_none() ? result : graph.add(result, call.tensor("bias")));
}

Value outer(const Call& call) {
  require(call.self().rank() == 1 && call.tensor("other").rank() == 1,
          "shapes do not match: it takes two vectors");
  return fresh(call.graph.multiply(reshaped(call.self(), {-1, 1}), call.tensor("other")));
}

/// A tensor with a letter for each axis.
struct Labelled {
  Tensor tensor;
  std::string labels;

  [[nodiscard]] Shape lengths(const std::string& some) const {
    Shape shape;
    for (const char label : some) {
      shape.push_back(tensor.shape[labels.find(label)]);
    }
    return shape;
  }

  /// Its axes in this order, with the others summed.
  [[nodiscard]] Tensor arranged(TensorGraph& graph, const std::string& kept) const {
    Shape order;
    Shape summed;
    for (const char label : kept) {
      require(labels.find(label) != std::string::npos, "its equation does not fit its operands");
      order.push_back(static_cast<Index>(labels.find(label)));
    }
    for (size_t axis = 0; axis < labels.size(); ++axis) {
      require(labels.find(labels[axis]) == axis, "an operand repeats a letter");
      if (kept.find(labels[axis]) == std::string::npos) {
        summed.push_back(static_cast<Index>(axis));
      }
    }
    order.insert(order.end(), summed.begin(), summed.end());
    const shaped::Groups groups = shaped::across_axes(tensor.shape, summed);
    const Tensor sums = summed.empty()
                            ? tensor
                            : graph.sums(tensor, groups, std::vector(groups.members.size(), 1.0));
    return reshaped(graph.transpose(sums, order), lengths(kept));
  }
};

Labelled contracted(TensorGraph& graph, const Labelled& left, const Labelled& right,
                    const std::string& needed) {
  const auto has = [](const std::string& all, char label) { return all.find(label) < all.size(); };
  std::string stack;
  std::string rows;
  std::string inner;
  std::string columns;
  for (const char label : left.labels) {
    if (has(right.labels, label)) {
      (has(needed, label) ? stack : inner) += label;
    } else if (has(needed, label)) {
      rows += label;
    }
  }
  std::ranges::copy_if(right.labels, std::back_inserter(columns),
                       [&](char label) { return !has(left.labels, label) && has(needed, label); });
  require(left.lengths(stack + inner) == right.lengths(stack + inner),
          "shapes do not match: {} and {}", shape_text(left.tensor.shape),
          shape_text(right.tensor.shape));
  const Index count = entry_count(left.lengths(stack));
  const Index length = entry_count(left.lengths(inner));
  const Tensor first = reshaped(left.arranged(graph, stack + rows + inner), {count, -1, length});
  const Tensor second =
      reshaped(right.arranged(graph, stack + inner + columns), {count, length, -1});
  Shape shape = left.lengths(stack + rows);
  std::ranges::copy(right.lengths(columns), std::back_inserter(shape));
  return {reshaped(matrix_product(graph, first, second), shape), stack + rows + columns};
}

/// Puts the last `count` of some characters that are no letters in place of "...".
std::string with_ellipsis(std::string labels, size_t count) {
  const size_t dots = labels.find("...");
  if (dots != std::string::npos) {
    labels.erase(dots, 3);
    for (size_t k = 1; k <= std::min(count, kMaxRank); ++k) {
      labels.insert(dots, 1, static_cast<char>(k));
    }
  }
  return labels;
}

Value einsum(const Call& call) {
  std::string equation = call.text("equation", "");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string rest = equation.substr(0, arrow) + ",";
  std::vector<Labelled> operands;
  std::string all;
  size_t spread = 0;
  for (const Value& item : call["self"].items()) {
    const std::string own = rest.substr(0, rest.find(','));
    rest.erase(0, own.size() + 1);
    const size_t count = item.tensor().rank() - with_ellipsis(own, 0).size();
    operands.push_back({item.tensor(), with_ellipsis(own, count)});
    require(operands.back().labels.size() == item.tensor().rank(),
            "shapes do not match: its equation does not fit {}", shape_text(item.tensor().shape));
    spread = std::max(spread, count);
    all += operands.back().labels;
  }
  require(!operands.empty() && rest.empty(), "its equation does not fit its operands");
  std::string once;
  std::ranges::copy_if(all, std::back_inserter(once), [&](char label) {
    return std::isalpha(static_cast<unsigned char>(label)) != 0 &&
           std::ranges::count(all, label) == 1;
  });
  std::ranges::sort(once);
  const std::string output =
      with_ellipsis(arrow == std::string::npos ? "..." + once : equation.substr(arrow + 2), spread);
  Labelled result = operands[0];
  all.erase(0, result.labels.size());
  for (const Labelled& next : std::span(operands).subspan(1)) {
    all.erase(0, next.labels.size());
    result = contracted(call.graph, result, next, output + all);
  }
  const Tensor arranged = result.arranged(call.graph, output);
  return operands.size() == 1
             ? perhaps_viewed(call["self"].items()[0], arranged)
             : fresh(conformed(call.graph, arranged, call["self"].type()), call["self"].type());
}

}  // namespace

Operators product_operators() {
  return {
      {"linear", "self|input weight bias", linear, kByVector | kPromotes},
      {"matmul mm mv bmm dot vdot", "self other|mat2|vec|tensor", matmul, kPromotes},
      {"addmm addmv baddbmm", "self mat1|mat|batch1 mat2|vec|batch2 beta alpha", addmm, kPromotes},
      {"bilinear", "self|input1 other|input2 weight bias", bilinear},
      {"outer", "self other|vec2", outer, kPromotes},
      {"einsum", "equation self|tensors path", einsum}};
}

}  // namespace kinkbound::io::aten
