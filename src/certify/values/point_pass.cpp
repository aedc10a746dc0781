#include "certify/values/point_pass.hpp"

#include "proof/rows/products.hpp"

namespace kinkbound {
namespace {

bool has_only_relu(const GraphNode& node) {
  static const Activation kRelu;
  return node.activations.size() == 1 && node.activations[0] == kRelu;
}

std::span<double> row_span(Matrix& matrix, Index row) {
  return {&matrix(row, 0), static_cast<size_t>(matrix.cols())};
}

}  // namespace

void PointPass::activate(Index index) {
  const GraphNode& node = nodes_[index];
  Matrix& sums = sums_[index];
  Matrix& values = values_[index];
  if (has_only_relu(node)) {
    values = sums.cwiseMax(0);
    return;
  }
  values.resizeLike(sums);
  for (Index row = 0; row < sums.rows(); ++row) {
    if (node.coupling) {
      node.coupling->value(row_span(sums, row), row_span(values, row));
    }
    for (Index j = 0; j < node.size() && !node.coupling; ++j) {
      values(row, j) = node.activation(j)(sums(row, j));
    }
  }
}

const Matrix& PointPass::forward(const Matrix& points) {
  values_[0] = points;
  for (Index index = 1; index < std::ssize(nodes_); ++index) {
    const GraphNode& node = nodes_[index];
    Matrix& sums = node.has_units() ? sums_[index] : values_[index];
    sums = node.bias.transpose().replicate(points.rows(), 1);
    for (const auto& [source, step] : node.terms) {
      proof::add_applied(sums, step, values_[source]);
    }
    if (node.has_units()) {
      activate(index);
    }
  }
  return values_.back();
}

void PointPass::pull_through_units(Index index) {
  const GraphNode& node = nodes_[index];
  Matrix& sums = sums_[index];
  Matrix& adjoints = values_[index];
  if (has_only_relu(node)) {
    adjoints = (sums.array() > 0).select(adjoints, 0);
    return;
  }
  for (Index row = 0; row < sums.rows(); ++row) {
    if (node.coupling) {
      node.coupling->adjoint(row_span(sums, row), row_span(adjoints, row), row_span(adjoints, row));
    }
    for (Index j = 0; j < node.size() && !node.coupling; ++j) {
      adjoints(row, j) *= node.activation(j).slope(sums(row, j));
    }
  }
}

const Matrix& PointPass::gradients(const Matrix& weights) {
  for (Matrix& values : values_) {
    values.setZero();
  }
  values_.back() = weights;
  for (Index index = std::ssize(nodes_) - 1; index > 0; --index) {
    if (nodes_[index].has_units()) {
      pull_through_units(index);
    }
    for (const auto& [source, step] : nodes_[index].terms) {
      proof::add_pulled_back(values_[source], step, values_[index]);
    }
  }
  return values_[0];
}

}  // namespace kinkbound
