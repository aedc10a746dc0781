// Sums and products of linear steps, term by term, so that each processor gets the same bits. Each
// function sets `rounded` if its result may not be exact.
#pragma once

#include <map>
#include <span>

#include "model/graph.hpp"

namespace kinkbound::io::shaped {

/// A linear step, and whether rounding has entered its weights.
class LinearMap {
 public:
  LinearMap(LinearOperator given, bool is_rounded = false)  // NOLINT: implicit by design
      : rounded(is_rounded), step(std::move(given)) {}
  /// A row's columns may come in any order, and repeat. Products add them up in that order.
  explicit LinearMap(SparseRows<double> terms, bool is_rounded = false);

  /// Calls visit(column, value) for the terms of a row that are not 0.
  template <typename Visit>
  void for_each_term(Index row, const Visit& visit) const {
    const auto unless_zero = [&](Index column, double value) {
      if (value != 0) {
        visit(column, value);
      }
    };
    if (!unsorted_) {
      return step.for_each_in_row(row, unless_zero);
    }
    for (const auto& [column, value] : unsorted_->row(row)) {
      unless_zero(column, value);
    }
  }

  bool rounded;
  LinearOperator step;

 private:
  std::shared_ptr<const SparseRows<double>> unsorted_;
};

/// How large dense matrices are multiplied, and whether any were.
struct LargeProducts {
  /// See formats/stored.
  bool through_blas = false;
  bool used = false;
};

/// Throws InputError if a sparse step of this many weights would be past the limit.
void require_weights(Index count);
bool is_sparse(const LinearOperator& step);
Matrix dense_matrix(const LinearOperator& step);
/// Dense if most entries are there, as a dense layer's are when it comes row by row.
LinearOperator sparse_or_dense(const LinearOperator& sparse);
/// One that covers its whole input, as MATLAB writes a dense layer, is that dense layer.
LinearOperator convolution_or_dense(const LinearOperator& convolution);

double exact_sum(double left, double right, bool& rounded);
Vector applied(const LinearMap& map, std::span<const double> x, bool& rounded);
/// The sums of the rows of `steps` that `combination` names, where all their rows count as one
/// list. The result is sparse.
LinearOperator combined(const LinearMap& combination, std::span<const LinearOperator> steps,
                        bool& rounded);
// These two are dense if either operand is.
LinearOperator summed(const LinearOperator& left, const LinearOperator& right, bool& rounded);
LinearOperator multiplied(const LinearMap& outer, const LinearOperator& inner, bool& rounded,
                          LargeProducts& large);

inline std::span<const double> entries_of(const Vector& x) {
  return {x.data(), x.data() + x.size()};
}

/// bias + the sum of each term's step times its source.
struct HeldSum {
  static HeldSum of_node(Index node, Index size, Index place);

  Index size;
  /// By their places in the sum.
  std::map<Index, GraphTerm> terms{};
  /// Empty for 0.
  Vector bias{};
  bool rounded = false;
};

HeldSum mapped(const LinearMap& map, const HeldSum& x, LargeProducts& large);
/// Terms in one place have one source, and become one.
HeldSum operator+(HeldSum left, const HeldSum& right);

}  // namespace kinkbound::io::shaped
