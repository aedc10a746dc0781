#include "model/linear_operator.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "base/large_matrix.hpp"
#include "base/narrow.hpp"
#include "base/require.hpp"
#include "base/simd.hpp"

namespace kinkbound {

struct LinearOperator::Storage {
  std::shared_ptr<const Matrix> weight;
  SparseRows<double> sparse;
  Index longest_row = 0;
  Index longest_column = 0;
  Convolution shape;
  /// Made on first use, since only the search works in float.
  mutable std::once_flag rounded_once;
  mutable FloatMatrix rounded;
};

namespace {

template <typename T>
[[gnu::always_inline]] inline void add_sparse_rows(T* out, const SparseRows<double>& matrix,
                                                   const T* in, Index width, bool transpose) {
  for (Index row = 0; row < matrix.rows(); ++row) {
    for (const auto& [column, value] : matrix.row(row)) {
      T* __restrict to = out + (transpose ? column : row) * width;
      const T* __restrict from = in + (transpose ? row : column) * width;
      const auto factor = static_cast<T>(value);
      for (Index k = 0; k < width; ++k) {
        to[k] += factor * from[k];
      }
    }
  }
}

KINKBOUND_VECTORISED void add_sparse_product(float* out, const SparseRows<double>& matrix,
                                             const float* in, Index width, bool transpose) {
  add_sparse_rows(out, matrix, in, width, transpose);
}

KINKBOUND_VECTORISED void add_sparse_product(double* out, const SparseRows<double>& matrix,
                                             const double* in, Index width, bool transpose) {
  add_sparse_rows(out, matrix, in, width, transpose);
}

}  // namespace

LinearOperator::LinearOperator(Kind kind, Index rows, Index cols,
                               std::shared_ptr<const Storage> storage)
    : kind_(kind), rows_(rows), cols_(cols), storage_(std::move(storage)) {}

LinearOperator LinearOperator::identity(Index size) {
  auto storage = std::make_shared<Storage>();
  storage->longest_row = storage->longest_column = 1;
  return {Kind::identity, size, size, std::move(storage)};
}

LinearOperator LinearOperator::dense(Matrix weight) {
  return dense(std::make_shared<const Matrix>(std::move(weight)));
}

LinearOperator LinearOperator::dense(std::shared_ptr<const Matrix> weight) {
  auto storage = std::make_shared<Storage>();
  const Index rows = storage->longest_column = weight->rows();
  const Index cols = storage->longest_row = weight->cols();
  storage->weight = std::move(weight);
  return {Kind::dense, rows, cols, std::move(storage)};
}

LinearOperator LinearOperator::sparse(SparseRows<double> rows) {
  auto storage = std::make_shared<Storage>();
  std::vector<std::int32_t> counts(rows.cols());
  for (Index row = 0; row < rows.rows(); ++row) {
    Index previous = -1;
    for (const auto& entry : rows.row(row)) {
      require(entry.column > previous && entry.column < rows.cols(),
              "a sparse step reads entry {} of {}, or reads it twice", entry.column, rows.cols());
      previous = entry.column;
      storage->longest_column = std::max<Index>(storage->longest_column, ++counts[entry.column]);
    }
    storage->longest_row = std::max(storage->longest_row, std::ssize(rows.row(row)));
  }
  storage->sparse = std::move(rows);
  const SparseRows<double>& kept = storage->sparse;
  return {Kind::sparse, kept.rows(), kept.cols(), storage};
}

LinearOperator LinearOperator::diagonal(const Vector& factors) {
  SparseRows<double> rows;
  rows.reset(factors.size());
  for (Index i = 0; i < factors.size(); ++i) {
    rows.add(i, factors[i]);
    rows.end_row();
  }
  return sparse(std::move(rows));
}

LinearOperator LinearOperator::gather(std::span<const Index> sources, Index cols) {
  SparseRows<double> rows;
  rows.reset(cols);
  for (const Index source : sources) {
    require(source < cols, "a step reads entry {} of {}", source, cols);
    if (source >= 0) {
      rows.add(source, 1);
    }
    rows.end_row();
  }
  return sparse(std::move(rows));
}

LinearOperator LinearOperator::convolution(const Convolution& shape, Matrix kernel) {
  validate(shape, kernel);
  auto storage = std::make_shared<Storage>();
  storage->weight = std::make_shared<const Matrix>(std::move(kernel));
  storage->shape = shape;
  storage->longest_row = shape.taps();
  storage->longest_column = shape.out_channels / shape.groups * shape.kernel_area();
  return {Kind::convolution, shape.out_channels * shape.output_area(),
          shape.in_channels * shape.input_area(), std::move(storage)};
}

LinearOperator LinearOperator::transposed_convolution(const Convolution& shape, Matrix kernel) {
  LinearOperator step = convolution(shape, std::move(kernel));
  step.kind_ = Kind::transposed_convolution;
  std::swap(step.rows_, step.cols_);
  return step;
}

LinearOperator LinearOperator::with_weight(std::shared_ptr<const Matrix> weight) const {
  auto storage = std::make_shared<Storage>();
  storage->weight = std::move(weight);
  storage->shape = storage_->shape;
  storage->longest_row = storage_->longest_row;
  storage->longest_column = storage_->longest_column;
  return {kind_, rows_, cols_, std::move(storage)};
}

const Matrix& LinearOperator::weight() const { return *storage_->weight; }
const SparseRows<double>& LinearOperator::sparse_rows() const { return storage_->sparse; }
const Convolution& LinearOperator::shape() const { return storage_->shape; }

Index LinearOperator::longest_row() const {
  return kind_ == Kind::transposed_convolution ? storage_->longest_column : storage_->longest_row;
}

Index LinearOperator::longest_column() const {
  return kind_ == Kind::transposed_convolution ? storage_->longest_row : storage_->longest_column;
}

double LinearOperator::work() const {
  if (is_convolution()) {
    return static_cast<double>(weight().size()) * static_cast<double>(shape().output_area());
  }
  return static_cast<double>(kind_ == Kind::sparse ? sparse_rows().entry_count()
                                                   : rows_ * longest_row());
}

bool LinearOperator::all_finite() const {
  for (Index row = 0; row < sparse_rows().rows(); ++row) {
    if (!std::ranges::all_of(sparse_rows().row(row),
                             [](const auto& entry) { return std::isfinite(entry.value); })) {
      return false;
    }
  }
  return !storage_->weight || (weight().array() * 0).sum() == 0;
}

template <typename T>
const MatrixOf<T>& LinearOperator::weight_as() const {
  if constexpr (std::is_same_v<T, double>) {
    return weight();
  } else {
    std::call_once(storage_->rounded_once, [&] {
      FloatMatrix& rounded = storage_->rounded;
      fill_rows(rounded, weight().rows(), weight().cols(),
                [&](Index row) { rounded.row(row) = weight().row(row).cast<float>(); });
    });
    return storage_->rounded;
  }
}

template <typename T>
void LinearOperator::product(View<T> out, View<const T> in, bool add, bool transpose) const {
  using Entries = Eigen::Array<T, -1, 1>;
  if (out.rows == 0 || out.cols == 0) {
    return;
  }
  if (kind_ == Kind::dense) {
    const View<const T> matrix(weight_as<T>());
    if (in.cols % kLanes == 0) {
      narrow_multiply(out, transpose ? matrix.t() : matrix, in, add);
    } else if (in.cols == 1) {
      multiply_vector(out.data, transpose ? matrix.t() : matrix, in.data, add);
    } else {
      multiply(out, transpose ? matrix.t() : matrix, in, 1, add ? 1 : 0);
    }
    return;
  }
  Eigen::Map<Entries> entries(out.data, out.rows * out.cols);
  if (!add) {
    entries.setZero();
  }
  if (kind_ == Kind::identity) {
    entries += Eigen::Map<const Entries>(in.data, entries.size());
  } else if (kind_ == Kind::sparse) {
    add_sparse_product(out.data, sparse_rows(), in.data, in.cols, transpose);
  } else if (transpose == (kind_ == Kind::transposed_convolution)) {
    convolve(out, shape(), weight_as<T>(), in);
  } else {
    convolve_transposed(out, shape(), weight_as<T>(), in);
  }
}

template <typename T>
void LinearOperator::apply(View<T> out, View<const T> in, bool add) const {
  product(out, in, add, false);
}

template <typename T>
void LinearOperator::apply_transposed(View<T> out, View<const T> in, bool add) const {
  product(out, in, add, true);
}

template void LinearOperator::apply(View<float>, View<const float>, bool) const;
template void LinearOperator::apply(View<double>, View<const double>, bool) const;
template void LinearOperator::apply_transposed(View<float>, View<const float>, bool) const;
template void LinearOperator::apply_transposed(View<double>, View<const double>, bool) const;

void LinearOperator::absolute_product(Vector& out, const Vector& in, bool transpose) const {
  if (is_convolution()) {
    const bool backward = transpose != (kind_ == Kind::transposed_convolution);
    (backward ? convolve_transposed<double> : convolve<double>)({out.data(), out.size(), 1, 1},
                                                                shape(), weight().cwiseAbs(),
                                                                {in.data(), in.size(), 1, 1});
    return;
  }
  if (kind_ == Kind::dense && !transpose) {
    const Matrix& matrix = weight();
    for_each_row(matrix, [&](Index row) { out[row] += matrix.row(row).cwiseAbs().dot(in); });
    return;
  }
  for (Index row = 0; row < rows_; ++row) {
    if (kind_ == Kind::dense) {
      out += in[row] * weight().row(row).cwiseAbs().transpose();
    } else {
      for_each_in_row(row, [&](Index column, double value) {
        out[transpose ? column : row] += std::abs(value) * in[transpose ? row : column];
      });
    }
  }
}

void LinearOperator::add_absolute(Vector& out, const Vector& in) const {
  absolute_product(out, in, false);
}

void LinearOperator::add_absolute_transposed(Vector& out, const Vector& in) const {
  absolute_product(out, in, true);
}

}  // namespace kinkbound
