#include "lower/tensor.hpp"

#include <algorithm>

#include "base/require.hpp"

namespace kinkbound::io::shaped {

Tensor Tensor::of(Shape shape, Matrix entries, bool rounded) {
  if (shape.size() >= 2 && entries.size() > 0) {
    entries.resize(shape[0], entries.size() / shape[0]);  // which keeps them
  }
  return {std::move(shape), std::make_shared<const Matrix>(std::move(entries)), {}, {}, rounded};
}

std::span<const double> Tensor::constants() const {
  require(is_constant(), "a weight or a limit depends on the input");
  return {numbers->data(), numbers->data() + numbers->size()};
}

LinearMap Tensor::as_matrix(Index rows, Index columns) const {
  const Eigen::Map<const Matrix> matrix(constants().data(), rows, columns);
  const bool fits = numbers->rows() == rows && numbers->cols() == columns;
  return {fits ? LinearOperator::dense(numbers) : LinearOperator::dense(Matrix(matrix)), rounded};
}

Tensor constant(Shape shape, const std::vector<double>& numbers) {
  require(entry_count(shape) == std::ssize(numbers), "{} numbers do not fill the shape {}",
          numbers.size(), shape_text(shape));
  return Tensor::of(std::move(shape),
                    Eigen::Map<const Matrix>(numbers.data(), std::ssize(numbers), 1));
}

Tensor scalar(double number) { return constant({}, {number}); }

Tensor reshaped(Tensor x, Shape shape) {
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = x.size() / std::max<Index>(element_count(shape), 1);
  }
  if (element_count(shape) != x.size()) {
    refuse("shapes do not match: {} cannot become {}", shape_text(x.shape), shape_text(shape));
  }
  x.shape = std::move(shape);
  return x;
}

}  // namespace kinkbound::io::shaped
