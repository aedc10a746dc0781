#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "model/linear_operator.hpp"

namespace kinkbound::io {

/// Writes SparseRows, within the limit on a file's size. Columns may come in any order, and repeat.
struct SparseWriter {
  static constexpr Index kMaxEntries = Index{1} << 26;

  /// Throws InputError if this many entries would be past the limit.
  static void require_entries(Index entries);
  /// Adds an entry to the open row. Zeros are dropped.
  void add(Index column, double value);
  void end_row() { rows.end_row(); }

  SparseRows<double> rows;
};

/// How large dense matrices are multiplied, and whether any were.
struct LargeProducts {
  /// BLAS sums in an order that depends on the processor.
  bool through_blas = false;
  bool used = false;
};

/// An immutable matrix, dense or sparse, that is cheap to copy. It knows whether the arithmetic
/// that made it may have rounded.
class LinearMap {
 public:
  /// Each sparse form is a case of the next. A selection has at most one entry a row, which is 1 or
  /// -1. In a scaling that entry may be any number.
  enum class Form : std::uint8_t { identity, selection, scaling, sparse, dense };

  /// Zero.
  explicit LinearMap(Index rows = 0, Index cols = 0) : rows_(rows), cols_(cols) {}
  explicit LinearMap(Matrix dense, bool rounded = false);
  LinearMap(SparseWriter sparse, Index cols, bool rounded = false);

  static LinearMap diagonal(std::span<const double> factors, bool rounded = false);
  static LinearMap identity(Index size);
  /// Row i picks entry sources[i], or nothing if that is negative.
  static LinearMap selection(std::span<const Index> sources, Index cols);

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index cols() const { return cols_; }
  [[nodiscard]] bool rounded() const { return rounded_; }
  [[nodiscard]] Form form() const;
  [[nodiscard]] bool all_zero() const;

  /// Dense maps only: the entries in row-major order, and the same entries in another shape.
  [[nodiscard]] std::span<const double> entries() const;
  [[nodiscard]] LinearMap reshaped(Index rows, Index cols) const;
  [[nodiscard]] LinearMap transposed() const;

  /// Takes the storage without a copy if nothing else shares it.
  [[nodiscard]] Matrix to_matrix() &&;
  /// Shares a dense matrix, if that was made in this shape.
  [[nodiscard]] LinearOperator to_operator() const;

  /// B, if this map is block diagonal with `copies` equal blocks B. With `stacked`: if it is
  /// `copies` equal blocks, one below the other.
  [[nodiscard]] std::optional<LinearMap> repeated_block(Index copies, bool stacked) const;

  [[nodiscard]] LinearMap times(const LinearMap& inner, LargeProducts* products = nullptr) const;
  friend LinearMap operator+(const LinearMap& left, const LinearMap& right);

 private:
  [[nodiscard]] bool is_zero() const { return !dense_ && !sparse_; }
  /// Calls visit(column, value) for the entries of a row that are not zero.
  template <typename Visit>
  void for_row(Index row, const Visit& visit) const;
  template <typename FillRow>
  static LinearMap accumulated(Index rows, Index cols, bool dense, bool rounded,
                               const FillRow& fill_row);

  Index rows_;
  Index cols_;
  std::shared_ptr<Matrix> dense_;
  std::shared_ptr<const SparseRows<double>> sparse_;
  bool identity_ = false;
  bool rounded_ = false;
};

/// Dense if most entries are there, as a dense layer's are when it comes row by row.
LinearOperator sparse_or_dense(SparseRows<double> rows);

}  // namespace kinkbound::io
