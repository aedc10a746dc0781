// The one type of tensor that every reader works with.
#pragma once

#include "lower/selection.hpp"
#include "lower/steps/steps.hpp"

namespace kinkbound::io::shaped {

/// A constant, or a value that depends on the input. It is cheap to copy. Only in a lazy style may
/// it have no entries.
struct Tensor {
  /// A constant with these entries, in row-major order.
  static Tensor of(Shape shape, Matrix entries, bool rounded = false);

  Shape shape;
  /// The entries of a constant. A dense layer shares them.
  std::shared_ptr<const Matrix> numbers{};
  Steps::Value value{};
  /// If set, entry i is entry order[i] of `value`. So transposes cost nothing where they cancel,
  /// as those around convolutions on channels-last images do.
  std::shared_ptr<const Places> order{};
  /// In a lazy style: whether working out this constant may have rounded.
  bool rounded = false;

  [[nodiscard]] bool is_constant() const { return numbers != nullptr; }
  [[nodiscard]] size_t rank() const { return shape.size(); }
  [[nodiscard]] Index size() const { return element_count(shape); }
  /// These throw InputError unless it is a constant.
  [[nodiscard]] std::span<const double> constants() const;
  [[nodiscard]] LinearMap as_matrix(Index rows, Index columns) const;
};

Tensor constant(Shape shape, const std::vector<double>& numbers);
Tensor scalar(double number);
/// One length may be -1, for whatever is left.
Tensor reshaped(Tensor x, Shape shape);

}  // namespace kinkbound::io::shaped
