// Matrix products.
#include "base/require.hpp"
#include "formats/onnx/bridge.hpp"
#include "formats/onnx/operators.hpp"
#include "lower/functions.hpp"

namespace kinkbound::io {
namespace {

/// A stack of matrices. Transposing it moves no data.
struct Factor {
  const Tensor* tensor;
  Shape stack;
  Index rows;
  Index cols;
  bool transposed = false;

  /// A vector is one row.
  static Factor of(const Tensor& tensor) {
    require(tensor.rank() >= 1, "a scalar cannot be a factor of a matrix product");
    const Shape& shape = tensor.shape;
    if (tensor.rank() == 1) {
      return {&tensor, {}, 1, shape[0]};
    }
    return {&tensor, Shape(shape.begin(), shape.end() - 2), shape[shape.size() - 2], shape.back()};
  }
  [[nodiscard]] Factor transposed_if(bool wanted) const {
    return wanted ? Factor{tensor, stack, cols, rows, !transposed} : *this;
  }
  [[nodiscard]] Index place(Index matrix, Index row, Index col) const {
    return matrix * rows * cols + (transposed ? col * rows + row : row * cols + col);
  }
  [[nodiscard]] bool is_constant_matrix() const {
    return tensor->is_constant() && element_count(stack) == 1;
  }
  [[nodiscard]] LinearMap matrix() const {
    return transposed ? tensor->offset.reshaped(cols, rows).transposed()
                      : tensor->offset.reshaped(rows, cols);
  }
};

// The product as a map of the factor that is not constant.
LinearMap stacked_product_map(const Factor& left, const Factor& right, const Shape& stack) {
  const bool weights_left = left.tensor->is_constant();
  const Tensor& weights = *(weights_left ? left : right).tensor;
  const auto lefts = strided_indices(stack, broadcast_strides(left.stack, stack));
  const auto rights = strided_indices(stack, broadcast_strides(right.stack, stack));
  SparseWriter map;
  SparseWriter::require_entries(std::ssize(lefts) * left.rows * right.cols * left.cols);
  for (size_t matrix = 0; matrix < lefts.size(); ++matrix) {
    for (Index entry = 0; entry < left.rows * right.cols; ++entry) {
      for (Index k = 0; k < left.cols; ++k) {
        const Index a = left.place(lefts[matrix], entry / right.cols, k);
        const Index b = right.place(rights[matrix], k, entry % right.cols);
        map.add(weights_left ? b : a, weights.values()[weights_left ? a : b]);
      }
      map.end_row();
    }
  }
  return {std::move(map), (weights_left ? right : left).tensor->size(), weights.offset.rounded()};
}

Tensor product_of_values(const Node& node, const Factor& left, const Factor& right) {
  Bridge bridge(node);
  const auto as_matrices = [&](const Factor& factor) {
    const Factor stored = factor.transposed_if(factor.transposed);
    Shape shape = stored.stack;
    shape.insert(shape.end(), {stored.rows, stored.cols});
    const shaped::Tensor x = shaped::reshaped(bridge.from(*factor.tensor), shape);
    return factor.transposed ? shaped::mirrored(bridge.graph(), x) : x;
  };
  const shaped::Tensor first = as_matrices(left);
  return bridge.result(shaped::matrix_product(bridge.graph(), first, as_matrices(right)));
}

Tensor matrix_product(const Node& node, const Factor& left, const Factor& right) {
  if (!left.tensor->is_constant() && !right.tensor->is_constant()) {
    return product_of_values(node, left, right);
  }
  LargeProducts& products = node.reading().products;
  require(left.cols == right.rows,
          "the shapes {} and {} do not match: rows of {} values meet columns of {}",
          shape_text(left.tensor->shape), shape_text(right.tensor->shape), left.cols, right.rows);
  const Shape stack = broadcast_shape(left.stack, right.stack);
  Shape shape = stack;
  shape.insert(shape.end(), {left.rows, right.cols});
  const Index count = element_count(shape);

  if (left.is_constant_matrix() && right.is_constant_matrix()) {
    Tensor result = *left.tensor;
    result.shape = shape;
    result.offset = left.matrix().times(right.matrix(), &products).reshaped(count, 1);
    return result;
  }
  // A dense layer on one vector shares its weights with the file's tensor.
  if (right.is_constant_matrix() && left.tensor->size() == left.cols && count == right.cols) {
    return mapped(right.transposed_if(true).matrix(), *left.tensor, shape, &products);
  }
  if (left.is_constant_matrix() && right.tensor->size() == right.rows && count == left.rows) {
    return mapped(left.matrix(), *right.tensor, shape, &products);
  }
  return mapped(stacked_product_map(left, right, stack),
                *(left.tensor->is_constant() ? right : left).tensor, shape);
}

Tensor read_matmul(Node& node) {
  const Tensor& left = node.input(0);
  const Tensor& right = node.input(1);
  Tensor result =
      matrix_product(node, Factor::of(left), Factor::of(right).transposed_if(right.rank() == 1));
  if (left.rank() == 1) {
    result.shape.erase(result.shape.end() - 2);
  }
  if (right.rank() == 1) {
    result.shape.pop_back();
  }
  return result;
}

Tensor read_gemm(Node& node) {
  const Tensor& left = node.input(0);
  const Tensor& right = node.input(1);
  // Before opset 29 only exporters' slips have other ranks, and those are one row.
  const bool stacks =
      node.reading().opset >= 29 || (left.rank() > 0 && left.size() == left.shape.back());
  require((left.rank() == 2 || stacks) && right.rank() == 2,
          "the shapes {} and {} are not both matrices", shape_text(left.shape),
          shape_text(right.shape));
  const bool turns_left = node.integer("transA").value_or(0) != 0 && left.rank() > 1;
  Tensor product =
      matrix_product(node, Factor::of(left).transposed_if(turns_left),
                     Factor::of(right).transposed_if(node.integer("transB").value_or(0) != 0));
  if (left.rank() == 1) {
    product.shape.erase(product.shape.begin());
  }
  Tensor result = scaled(product, scalar(node.real("alpha").value_or(1)));
  const Tensor beta = scalar(node.real("beta").value_or(1));
  if (node.has_input(2)) {
    return added(result, broadcast(scaled(node.input(2), beta), result.shape));
  }
  return result;
}

}  // namespace

std::span<const Operator> product_operators() {
  static constexpr Operator kTable[] = {{"Gemm", Role::layer, 3, read_gemm},
                                        {"MatMul", Role::layer, 2, read_matmul}};
  return kTable;
}

}  // namespace kinkbound::io
