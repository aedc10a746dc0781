// The tensors and settings of one step of a pickled Sequential.
#pragma once

#include "io/torch/sequential.hpp"

namespace kinkbound::io {

/// x -> weight * x + bias. A diagonal weight is kept as one column.
struct AffineStep {
  Matrix weight;
  Vector bias;
  bool diagonal = false;

  [[nodiscard]] Index inputs() const { return diagonal ? weight.rows() : weight.cols(); }

  static AffineStep identity(Index size) {
    return {Matrix::Ones(size, 1), Vector::Zero(size), true};
  }

  [[nodiscard]] Matrix dense() && {
    if (!diagonal) {
      return std::move(weight);
    }
    element_count(Shape{weight.rows(), weight.rows()});
    Matrix matrix = Matrix::Zero(weight.rows(), weight.rows());
    for (Index i = 0; i < weight.rows(); ++i) {
      matrix(i, i) = weight(i, 0);
    }
    return matrix;
  }
};

class StepReader {
 public:
  StepReader(const Pickle& file, const NamedTensors& weights) : pickle(file), weights_(weights) {}

  AffineStep linear(const Located& step);
  /// One entry for each channel.
  AffineStep batch_norm(const Located& step);
  /// A convolution's kernel, one row for each entry of its first axis.
  Matrix kernel(const Located& step, Shape& shape);
  /// A tensor that the module does without is None, and counts as `absent` throughout.
  Vector vector(const Located& step, std::string_view leaf, Index size, double absent);
  /// One for all channels, or one for each.
  std::vector<Activation> activations(const Located& step, Index channels);

  /// A setting that is one whole number for all of `count` axes, or one for each. Empty for None.
  [[nodiscard]] Shape integers(const Located& step, std::string_view name, size_t count) const;
  [[nodiscard]] std::string_view text(const Located& step, std::string_view name) const;

  const Pickle& pickle;
  Notes notes;

 private:
  [[nodiscard]] const LazyTensor* find(const Located& step, std::string_view leaf) const;

  const NamedTensors& weights_;
};

}  // namespace kinkbound::io
