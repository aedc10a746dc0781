#include "lower/products.hpp"

#include <algorithm>

#include "base/require.hpp"
#include "lower/windows.hpp"

namespace kinkbound::io::shaped {
namespace {

/// A stack of matrices. Mirroring it moves no data.
struct Factor {
  Tensor x;
  bool is_mirrored = false;

  [[nodiscard]] Shape stack() const { return {x.shape.begin(), x.shape.end() - 2}; }
  [[nodiscard]] Index rows() const { return x.shape.end()[is_mirrored ? -1 : -2]; }
  [[nodiscard]] Index columns() const { return x.shape.end()[is_mirrored ? -2 : -1]; }
  [[nodiscard]] Index row_stride() const { return is_mirrored ? 1 : x.shape.back(); }
  [[nodiscard]] Index column_stride() const { return is_mirrored ? x.shape.back() : 1; }
  [[nodiscard]] bool is_constant_matrix() const {
    return x.is_constant() && element_count(stack()) == 1;
  }
  [[nodiscard]] Factor turned() const { return {x, !is_mirrored}; }
  Tensor written_out(TensorGraph& graph) const { return is_mirrored ? mirrored(graph, x) : x; }

  /// Of a constant matrix.
  [[nodiscard]] LinearMap matrix() const {
    if (!is_mirrored) {
      return x.as_matrix(rows(), columns());
    }
    constexpr Index kStrip = 16;  // rows read together, so that whole cache lines are written
    const Eigen::Map<const Matrix> source(x.constants().data(), columns(), rows());
    Matrix result(rows(), columns());
    for (Index first = 0; first < source.rows(); first += kStrip) {
      const Index count = std::min(kStrip, source.rows() - first);
      result.middleCols(first, count) = source.middleRows(first, count).transpose();
    }
    return {LinearOperator::dense(std::move(result)), x.rounded};
  }

  /// The places met on a walk over `shape`, which is a stack and then axes of these strides.
  [[nodiscard]] Places walked(const Shape& shape, const Shape& last_strides) const {
    Shape strides =
        broadcast_strides(stack(), {shape.begin(), shape.end() - std::ssize(last_strides)});
    std::ranges::for_each(strides, [&](Index& stride) { stride *= rows() * columns(); });
    strides.insert(strides.end(), last_strides.begin(), last_strides.end());
    return strided(shape, strides).places;
  }
};

/// As one sparse step on the factor that is not constant. `shape` is the product's.
Tensor product_of_stacks(TensorGraph& graph, const Factor& left, const Factor& right,
                         const Shape& shape) {
  const Index inner = left.columns();
  require_weights(element_count(shape) * inner);
  graph.spend(element_count(shape) * inner);
  const bool on_left = !left.x.is_constant();
  const Tensor& x = (on_left ? left : right).x;
  const Tensor& weights = (on_left ? right : left).x;
  const std::span<const double> numbers = weights.constants();
  const Places lefts = left.walked(shape, {left.row_stride(), 0});
  const Places rights = right.walked(shape, {0, right.column_stride()});
  const Index across = left.column_stride();
  const Index down = right.row_stride();
  SparseRows<double> rows;
  rows.reset(x.size());
  for (size_t row = 0; row < lefts.size(); ++row) {
    for (Index k = 0; k < inner; ++k) {
      const Index a = lefts[row] + k * across;
      const Index b = rights[row] + k * down;
      rows.add(on_left ? a : b, numbers[on_left ? b : a]);
    }
    rows.end_row();
  }
  return graph.apply(x, LinearMap(std::move(rows), weights.rounded), shape);
}

Tensor product_of_values(TensorGraph& graph, const Factor& left, const Factor& right,
                         const Shape& shape) {
  Shape terms = shape;
  terms.push_back(left.columns());
  require(entry_count(terms) <= kMostProducts, "it is over the limit of {} products",
          kMostProducts);
  return graph.sum_products(
      left.x, left.walked(terms, {left.row_stride(), 0, left.column_stride()}), right.x,
      right.walked(terms, {0, right.column_stride(), right.row_stride()}), shape);
}

/// A layer on one vector is dense, and on several it is sparse.
Tensor lazy_product(TensorGraph& graph, const Factor& left, const Factor& right,
                    const Shape& shape) {
  if (left.is_constant_matrix() && right.is_constant_matrix()) {
    bool rounded = left.x.rounded || right.x.rounded;
    const LinearOperator both =
        multiplied(left.matrix(), right.matrix().step, rounded, graph.large_products());
    return Tensor::of(shape, both.weight(), rounded);
  }
  const Index count = element_count(shape);
  if (right.is_constant_matrix() && left.x.size() == left.columns() && count == right.columns()) {
    return graph.apply(left.x, right.turned().matrix(), shape);
  }
  if (left.is_constant_matrix() && right.x.size() == right.rows() && count == left.rows()) {
    return graph.apply(right.x, left.matrix(), shape);
  }
  return product_of_stacks(graph, left, right, shape);
}

/// A constant matrix times each column of x.
Tensor times_columns(TensorGraph& graph, const Tensor& weight, const Tensor& x) {
  if (!graph.style().merges() || x.shape.back() == 1) {
    return mirrored(graph, graph.dense(mirrored(graph, x), weight));
  }
  const Index columns = x.shape.back();
  return convolve(graph, reshaped(x, {-1, weight.shape[1], columns}),
                  reshaped(weight, {weight.shape[0], -1, 1}), {{.output = columns}}, 1);
}

Tensor product_of(TensorGraph& graph, const Factor& left, const Factor& right, const Shape& shape) {
  if (!left.x.is_constant() && !right.x.is_constant()) {
    return product_of_values(graph, left, right, shape);
  }
  if (graph.style().is_lazy()) {
    return lazy_product(graph, left, right, shape);
  }
  if (right.is_constant_matrix()) {
    return graph.dense(left.written_out(graph), reshaped(right.turned().written_out(graph),
                                                         {right.columns(), right.rows()}));
  }
  if (left.is_constant_matrix()) {
    return times_columns(graph, reshaped(left.written_out(graph), {left.rows(), left.columns()}),
                         right.written_out(graph));
  }
  const auto stacked = [&](const Factor& factor) {
    Shape whole(shape.begin(), shape.end() - 2);
    whole.insert(whole.end(), factor.x.shape.end() - 2, factor.x.shape.end());
    return Factor{graph.select(factor.x, broadcast(factor.x.shape, whole)), factor.is_mirrored};
  };
  const Factor lefts = stacked(left);
  return product_of_stacks(graph, lefts, stacked(right), shape);
}

}  // namespace

Tensor mirrored(TensorGraph& graph, const Tensor& x) {
  require(x.rank() >= 2, "shapes do not match: {} is no matrix", shape_text(x.shape));
  Shape order = counting(0, std::ssize(x.shape));
  std::swap(order[x.rank() - 2], order[x.rank() - 1]);
  return graph.transpose(x, order);
}

Tensor matrix_product(TensorGraph& graph, const Tensor& first, const Tensor& second,
                      Mirrors mirrors) {
  const Factor left =
      first.rank() == 1 ? Factor{reshaped(first, {1, -1})} : Factor{first, mirrors.first};
  const Factor right =
      second.rank() == 1 ? Factor{reshaped(second, {-1, 1})} : Factor{second, mirrors.second};
  require(first.rank() > 0 && second.rank() > 0 && left.columns() == right.rows(),
          "shapes do not match: {} and {}", shape_text(first.shape), shape_text(second.shape));
  Shape matrices = broadcast_shape(left.stack(), right.stack());
  Shape shape = matrices;
  matrices.insert(matrices.end(), {left.rows(), right.columns()});
  shape.insert(shape.end(), first.rank() > 1 ? 1 : 0, left.rows());
  shape.insert(shape.end(), second.rank() > 1 ? 1 : 0, right.columns());
  return reshaped(product_of(graph, left, right, matrices), shape);
}

}  // namespace kinkbound::io::shaped
