#pragma once

#include "certify/graph/ascent_node.hpp"

namespace kinkbound {

/// The ascent's steps at a coupled node. It is smooth, so nothing is smoothed or leans.
template <typename T>
class CoupledAscentNode : public AscentNode<T> {
 public:
  explicit CoupledAscentNode(const Coupling& coupling) : coupling_(coupling) {}

  void activate(MatrixOf<T>& values, const Smoothing<T>& /*smoothing*/) override {
    inputs_ = values.transpose().template cast<double>();
    for_each_point(values, [&](Index /*point*/, Entries u) { coupling_.value(u, u); });
  }

  void push_tangents(MatrixOf<T>& tangents, bool for_gradient) override {
    if (for_gradient) {
      tangents_ = tangents.transpose().template cast<double>();
    }
    for_each_point(
        tangents, [&](Index point, Entries du) { coupling_.tangent(row(inputs_, point), du, du); });
  }

  void pull_gradient(MatrixOf<T>& gradient, const MatrixOf<T>& adjoints) override {
    pull_adjoints(gradient);
    bends_ = adjoints;
    for_each_point(bends_, [&](Index point, Entries g) {
      coupling_.bend(row(inputs_, point), row(tangents_, point), g, g);
    });
    gradient += bends_;
  }

  void pull_adjoints(MatrixOf<T>& adjoints) override {
    for_each_point(adjoints,
                   [&](Index point, Entries g) { coupling_.adjoint(row(inputs_, point), g, g); });
  }

 private:
  using Entries = std::span<double>;

  static Entries row(Matrix& rows, Index point) {
    return {&rows(point, 0), static_cast<size_t>(rows.cols())};
  }

  /// Lets `change` rewrite each column.
  template <typename Change>
  void for_each_point(MatrixOf<T>& batch, const Change& change) {
    points_ = batch.transpose().template cast<double>();
    for (Index point = 0; point < points_.rows(); ++point) {
      change(point, row(points_, point));
    }
    batch = points_.transpose().template cast<T>();
  }

  const Coupling& coupling_;
  // One row a point.
  Matrix inputs_;
  Matrix tangents_;
  Matrix points_;
  MatrixOf<T> bends_;
};

}  // namespace kinkbound
