// One linear step of a graph, kept as it was stored.
#pragma once

#include <memory>
#include <span>

#include "model/convolution.hpp"
#include "model/sparse_rows.hpp"

namespace kinkbound {

/// Immutable, and cheap to copy. Each entry of a product is a sum of at most `longest_row()` (or,
/// transposed, `longest_column()`) products of two stored numbers, in some order, so the usual
/// bounds on rounding hold.
class LinearOperator {
 public:
  enum class Kind : std::uint8_t { identity, dense, sparse, convolution, transposed_convolution };

  static LinearOperator identity(Index size);
  static LinearOperator dense(Matrix weight);
  static LinearOperator dense(std::shared_ptr<const Matrix> weight);
  /// Pooling, padding and upsampling are sparse.
  static LinearOperator sparse(SparseRows<double> rows);
  static LinearOperator diagonal(const Vector& factors);
  /// Row i picks entry sources[i] of `cols`, or is zero if that is negative.
  static LinearOperator gather(std::span<const Index> sources, Index cols);
  static LinearOperator convolution(const Convolution& shape, Matrix kernel);
  /// The transpose of that convolution, from its outputs to its inputs.
  static LinearOperator transposed_convolution(const Convolution& shape, Matrix kernel);

  /// A dense step or a convolution with another `weight` of the same size.
  [[nodiscard]] LinearOperator with_weight(std::shared_ptr<const Matrix> weight) const;

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool is_convolution() const { return kind_ >= Kind::convolution; }
  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index cols() const { return cols_; }
  /// The dense matrix, or a convolution's kernel.
  [[nodiscard]] const Matrix& weight() const;
  [[nodiscard]] const SparseRows<double>& sparse_rows() const;
  [[nodiscard]] const Convolution& shape() const;

  [[nodiscard]] Index longest_row() const;
  [[nodiscard]] Index longest_column() const;
  /// About how many multiplications one product with a vector takes.
  [[nodiscard]] double work() const;
  [[nodiscard]] bool all_finite() const;

  /// out (+)= A * in, and out (+)= A' * in, for T float or double. Each column is one vector, and
  /// rows follow with no gap. In float the entries of A are rounded first.
  template <typename T>
  void apply(View<T> out, View<const T> in, bool add) const;
  template <typename T>
  void apply_transposed(View<T> out, View<const T> in, bool add) const;
  /// out += |A| * in, and out += |A|' * in, for one vector.
  void add_absolute(Vector& out, const Vector& in) const;
  void add_absolute_transposed(Vector& out, const Vector& in) const;

  /// Calls visit(column, value) for a row's entries, by rising column. Zeros may be left out.
  template <typename Visit>
  void for_each_in_row(Index row, const Visit& visit) const;

 private:
  struct Storage;
  LinearOperator(Kind kind, Index rows, Index cols, std::shared_ptr<const Storage> storage);
  template <typename T>
  [[nodiscard]] const MatrixOf<T>& weight_as() const;
  template <typename T>
  void product(View<T> out, View<const T> in, bool add, bool transpose) const;
  void absolute_product(Vector& out, const Vector& in, bool transpose) const;
  template <typename Visit>
  void for_each_tap(Index row, const Visit& visit) const;
  template <typename Visit>
  void for_each_transposed_tap(Index row, const Visit& visit) const;

  Kind kind_;
  Index rows_;
  Index cols_;
  std::shared_ptr<const Storage> storage_;
};

template <typename Visit>
void LinearOperator::for_each_in_row(Index row, const Visit& visit) const {
  switch (kind_) {
    case Kind::identity:
      visit(row, 1.0);
      break;
    case Kind::dense: {
      const double* values = weight().data() + row * cols_;
      for (Index column = 0; column < cols_; ++column) {
        visit(column, values[column]);
      }
      break;
    }
    case Kind::sparse:
      for (const auto& [column, value] : sparse_rows().row(row)) {
        visit(Index{column}, value);
      }
      break;
    case Kind::convolution:
      for_each_tap(row, visit);
      break;
    case Kind::transposed_convolution:
      for_each_transposed_tap(row, visit);
      break;
  }
}

template <typename Visit>
void LinearOperator::for_each_tap(Index row, const Visit& visit) const {
  const Convolution& form = shape();
  const auto& [down, across] = form.axes;
  const Index channel = row / form.output_area();
  const Index place = row % form.output_area();
  const Index inputs = form.in_channels / form.groups;
  const Index first = channel / (form.out_channels / form.groups) * inputs;
  const double* values = weight().data() + channel * form.taps();
  for (Index input = first; input < first + inputs; ++input) {
    for (Index i = 0; i < down.kernel; ++i, values += across.kernel) {
      const Index y = down.meets(place / across.output, i);
      const Index left = across.meets(place % across.output, 0);
      for (Index j = 0; j < across.kernel && y >= 0 && y < down.input; ++j) {
        if (const Index x = left + j * across.dilation; x >= 0 && x < across.input) {
          visit((input * down.input + y) * across.input + x, values[j]);
        }
      }
    }
  }
}

template <typename Visit>
void LinearOperator::for_each_transposed_tap(Index row, const Visit& visit) const {
  const Convolution& form = shape();
  const auto& [down, across] = form.axes;
  // The output position at which a kernel entry meets an input position, or -1.
  const auto position = [](const Convolution::Axis& axis, Index input, Index entry) {
    const Index shifted = input - axis.meets(0, entry);
    const bool meets = shifted >= 0 && shifted % axis.stride == 0;
    return meets && shifted / axis.stride < axis.output ? shifted / axis.stride : -1;
  };
  const Index channel = row / form.input_area();
  const Index place = row % form.input_area();
  const Index inputs = form.in_channels / form.groups;
  const Index outputs = form.out_channels / form.groups;
  const Index first = channel / inputs * outputs;
  for (Index output = first; output < first + outputs; ++output) {
    const double* values = &weight()(output, channel % inputs * form.kernel_area());
    for (Index i = down.kernel - 1; i >= 0; --i) {
      const Index y = position(down, place / across.input, i);
      for (Index j = across.kernel - 1; j >= 0 && y >= 0; --j) {
        if (const Index x = position(across, place % across.input, j); x >= 0) {
          visit((output * down.output + y) * across.output + x, values[i * across.kernel + j]);
        }
      }
    }
  }
}

}  // namespace kinkbound
