#include "lower/algebra.hpp"

#include <algorithm>
#include <cmath>

#include "base/large_matrix.hpp"
#include "base/require.hpp"
#include "lower/elements.hpp"
#include "lower/ordered_product.hpp"

namespace kinkbound::io::shaped {
namespace {

using OperatorKind = LinearOperator::Kind;

/// Below this many operations a dense product is worth checking for exactness.
constexpr double kCheckedProductWork = 1e5;
/// The error term of a smaller product could itself underflow.
constexpr double kSmallestCheckedProduct = 0x1p-960;

/// sum += a * b.
inline void add_product(double& sum, double a, double b, bool& rounded) {
  const double term = a * b;
  if (rounded) {
    sum += term;
    return;
  }
  rounded = (a != 1 && b != 1 && a != 0 && b != 0 &&
             (std::fma(a, b, -term) != 0 || std::abs(term) < kSmallestCheckedProduct));
  sum = exact_sum(sum, term, rounded);
}

Matrix zero_matrix(Index rows, Index cols) {
  element_count(Shape{rows, cols});
  Matrix matrix;
  set_zero(matrix, rows, cols);
  return matrix;
}

/// fill_row(row, add) calls add(column, a, b) for each product a * b that belongs in the row.
template <typename FillRow>
LinearOperator accumulated(Index rows, Index cols, bool dense, bool& rounded,
                           const FillRow& fill_row) {
  if (dense) {
    Matrix sums = zero_matrix(rows, cols);
    for (Index row = 0; row < rows; ++row) {
      fill_row(row, [&](Index column, double a, double b) {
        add_product(sums(row, column), a, b, rounded);
      });
    }
    return LinearOperator::dense(std::move(sums));
  }
  SparseRows<double> sparse;
  sparse.reset(cols);
  std::vector<double> sums(cols);
  std::vector<Index> touched;
  for (Index row = 0; row < rows; ++row) {
    fill_row(row, [&](Index column, double a, double b) {
      if (sums[column] == 0) {
        touched.push_back(column);
      }
      add_product(sums[column], a, b, rounded);
    });
    std::ranges::sort(touched);
    for (const Index column : touched) {
      if (sums[column] != 0) {
        sparse.add(column, std::exchange(sums[column], 0));
      }
    }
    sparse.end_row();
    touched.clear();
    require_weights(sparse.entry_count());
  }
  return LinearOperator::sparse(std::move(sparse));
}

LinearOperator combination_of(const LinearMap& outer, std::span<const LinearOperator> steps,
                              bool dense, bool& rounded) {
  const Index rows = steps[0].rows();
  if (steps.size() == 1 && steps[0].kind() == OperatorKind::sparse) {
    // The same, without asking for the kind at each weight of a large layer.
    const SparseRows<double>& inner = steps[0].sparse_rows();
    return accumulated(outer.step.rows(), inner.cols(), dense, rounded,
                       [&](Index row, const auto& add) {
                         outer.for_each_term(row, [&](Index middle, double a) {
                           for (const auto& [column, b] : inner.row(middle)) {
                             add(column, a, b);
                           }
                         });
                       });
  }
  const auto fill_row = [&](Index row, const auto& add) {
    outer.for_each_term(row, [&](Index middle, double a) {
      const Index which = middle < rows ? 0 : middle / rows;
      steps[which].for_each_in_row(middle - which * rows,
                                   [&](Index column, double b) { add(column, a, b); });
    });
  };
  return accumulated(outer.step.rows(), steps[0].cols(), dense, rounded, fill_row);
}

}  // namespace

LinearMap::LinearMap(SparseRows<double> terms, bool is_rounded)
    : rounded(is_rounded), step(LinearOperator::identity(0)) {
  bool sorted = true;
  for (Index row = 0; sorted && row < terms.rows(); ++row) {
    sorted = std::ranges::adjacent_find(terms.row(row), std::greater_equal(),
                                        &SparseRows<double>::Entry::column) == terms.row(row).end();
  }
  if (sorted) {
    step = LinearOperator::sparse(std::move(terms));
    return;
  }
  unsorted_ = std::make_shared<const SparseRows<double>>(std::move(terms));
  step = accumulated(unsorted_->rows(), unsorted_->cols(), false, rounded,
                     [&](Index row, const auto& add) {
                       for_each_term(row, [&](Index column, double a) { add(column, a, 1); });
                     });
}

void require_weights(Index count) {
  require(count <= kMostGraphValues,
          "its matrix is over the limit of 2^26 weights: if the input has a fixed batch size, "
          "export with a batch of 1");
}

bool is_sparse(const LinearOperator& step) {
  return step.kind() == OperatorKind::identity || step.kind() == OperatorKind::sparse;
}

Matrix dense_matrix(const LinearOperator& step) {
  if (step.kind() == OperatorKind::dense) {
    return step.weight();
  }
  Matrix matrix = zero_matrix(step.rows(), step.cols());
  for (Index row = 0; row < step.rows(); ++row) {
    step.for_each_in_row(row, [&](Index column, double value) { matrix(row, column) += value; });
  }
  return matrix;
}

LinearOperator sparse_or_dense(const LinearOperator& sparse) {
  return sparse.sparse_rows().entry_count() <= sparse.rows() * sparse.cols() / 2
             ? sparse
             : LinearOperator::dense(dense_matrix(sparse));
}

LinearOperator convolution_or_dense(const LinearOperator& convolution) {
  const auto covers = [](const Convolution::Axis& axis) {
    return axis.output == 1 && axis.kernel == axis.input && axis.padding == 0 &&
           (axis.dilation == 1 || axis.kernel == 1);
  };
  return convolution.kind() == OperatorKind::convolution && convolution.shape().groups == 1 &&
                 std::ranges::all_of(convolution.shape().axes, covers)
             ? LinearOperator::dense(convolution.weight())
             : convolution;
}

double exact_sum(double left, double right, bool& rounded) {
  const double sum = left + right;
  rounded = rounded || sum - left != right || sum - right != left;
  return sum;
}

Vector applied(const LinearMap& map, std::span<const double> x, bool& rounded) {
  Vector result = Vector::Zero(map.step.rows());
  for (Index row = 0; row < result.size(); ++row) {
    map.for_each_term(
        row, [&](Index column, double a) { add_product(result[row], a, x[column], rounded); });
  }
  return result;
}

LinearOperator combined(const LinearMap& combination, std::span<const LinearOperator> steps,
                        bool& rounded) {
  return combination_of(combination, steps, false, rounded);
}

LinearOperator summed(const LinearOperator& left, const LinearOperator& right, bool& rounded) {
  const bool dense = left.kind() == OperatorKind::dense || right.kind() == OperatorKind::dense;
  return accumulated(left.rows(), left.cols(), dense, rounded, [&](Index row, const auto& add) {
    const auto add_entry = [&](Index column, double a) { add(column, a, 1); };
    left.for_each_in_row(row, add_entry);
    right.for_each_in_row(row, add_entry);
  });
}

LinearOperator multiplied(const LinearMap& outer, const LinearOperator& inner, bool& rounded,
                          LargeProducts& large) {
  const LinearOperator& step = outer.step;
  if (step.kind() == OperatorKind::identity || inner.kind() == OperatorKind::identity) {
    return step.kind() == OperatorKind::identity ? inner : step;
  }
  const bool outer_is_dense = step.kind() == OperatorKind::dense;
  const bool inner_is_dense = inner.kind() == OperatorKind::dense;
  if (!outer_is_dense || !inner_is_dense || inner.cols() <= 1 ||
      step.work() * static_cast<double>(inner.cols()) <= kCheckedProductWork) {
    return combination_of(outer, {&inner, 1}, outer_is_dense || inner_is_dense, rounded);
  }
  element_count(Shape{step.rows(), inner.cols()});
  rounded = large.used = true;
  return LinearOperator::dense(large.through_blas ? product(step.weight(), inner.weight())
                                                  : ordered_product(step.weight(), inner.weight()));
}

HeldSum HeldSum::of_node(Index node, Index size, Index place) {
  return {size, {{place, {node, LinearOperator::identity(size)}}}};
}

HeldSum mapped(const LinearMap& map, const HeldSum& x, LargeProducts& large) {
  HeldSum result{map.step.rows(), x.terms, x.bias, x.rounded || map.rounded};
  for (auto& [place, term] : result.terms) {
    term.step = multiplied(map, term.step, result.rounded, large);
  }
  if (x.bias.size() > 0 && map.step.kind() != OperatorKind::identity) {
    result.bias = applied(map, entries_of(x.bias), result.rounded);
  }
  return result;
}

HeldSum operator+(HeldSum left, const HeldSum& right) {
  left.rounded |= right.rounded;
  for (const auto& [place, term] : right.terms) {
    if (const auto [found, is_new] = left.terms.emplace(place, term); !is_new) {
      found->second.step = summed(found->second.step, term.step, left.rounded);
    }
  }
  if (left.bias.size() == 0) {
    left.bias = right.bias;
    return left;
  }
  for (Index row = 0; row < right.bias.size(); ++row) {
    left.bias[row] = exact_sum(left.bias[row], right.bias[row], left.rounded) + 0.0;
  }
  return left;
}

}  // namespace kinkbound::io::shaped
