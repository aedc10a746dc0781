#pragma once

#include <span>

#include "base/blas.hpp"
#include "proof/graph/slices.hpp"

namespace kinkbound {

/// Lengths are kept from 0 by this share of what is typical, so that radii stay finite.
constexpr double kFloorShare = 1e-3;

/// The unit ball of the inputs' norm, or of the dual of the outputs', with rows for numbers.
template <typename T>
class UnitBall {
  using Numbers = Eigen::Array<T, -1, 1>;
  static constexpr T kTiny = std::is_same_v<T, float> ? 1e-30 : 1e-250;

 public:
  /// In a cube, every group has length 1. Otherwise all have together. A graph with no unstable
  /// unit has no radii, and then the lengths need next to no floor.
  void reset(proof::SidePart part, Index size, bool cube, bool has_radii) {
    floor_share_ = static_cast<T>(has_radii ? kFloorShare : 1e-9);
    part_ = std::move(part);
    cube_ = cube;
    scales_.setZero(size);
    for (const auto& [index, factor] : part_.entries) {
      scales_[index] = static_cast<T>(std::abs(factor));
    }
    plain_ = (scales_ == 1).all();
  }

  /// Takes a gradient to the ball's coordinates, or a point out of them.
  void scale(MatrixOf<T>& rows) const {
    if (!plain_) {
      rows.array().colwise() *= scales_;
    }
  }

  /// Moves to the point whose product with `rows` is largest, and returns that product.
  double normalise(MatrixOf<T>& rows) {
    if (!plain_) {
      rows.array().colwise() *= scales_.sign();
    }
    if (!cube_) {
      const T length = std::sqrt(rows.squaredNorm() + kTiny);
      rows /= length;
      return length;
    }
    auto first = rows.row(part_.entries[0].index);
    for (const auto& [index, factor] : tied_to_first()) {
      first += (factor > 0 ? T{1} : T{-1}) * rows.row(index);
      rows.row(index).setZero();
    }
    lengths_ = rows.rowwise().squaredNorm();
    const T floor = floor_share_ * floor_share_ * lengths_.mean() + kTiny;
    const double total = (lengths_ / (lengths_ + floor).sqrt()).sum();
    lengths_ = (lengths_ + floor).sqrt();
    rows.array().colwise() /= lengths_;
    for (const auto& [index, factor] : tied_to_first()) {
      rows.row(index) = (factor > 0 ? T{1} : T{-1}) * first;
    }
    return total;
  }

  /// For a cube: the groups' shares in the last product.
  void append_weights(std::vector<double>& weights) const {
    const auto begin = std::ssize(weights);
    double total = 0;
    for (Index group = 0; group < part_.groups() && cube_; ++group) {
      const Index place = group == 0 ? 0 : part_.tied + group - 1;
      total += weights.emplace_back(lengths_[part_.entries[place].index]);
    }
    for (double& weight : std::span(weights).subspan(begin)) {
      weight = std::max(weight / total, 1e-90);
    }
  }

 private:
  [[nodiscard]] std::span<const proof::SidePart::Entry> tied_to_first() const {
    return std::span(part_.entries).subspan(1, part_.tied - 1);
  }

  proof::SidePart part_;
  T floor_share_ = 0;
  bool cube_ = false;
  bool plain_ = true;
  Numbers scales_;
  Numbers lengths_;
};

}  // namespace kinkbound
