#include "formats/onnx/linear_map.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/blas.hpp"
#include "base/require.hpp"
#include "formats/onnx/ordered_product.hpp"
#include "lower/elements.hpp"

namespace kinkbound::io {
namespace {

// Below this many operations a dense product is worth checking for exactness.
constexpr double kCheckedProductWork = 1e5;
// The error term of a smaller product could itself underflow.
constexpr double kSmallestCheckedProduct = 0x1p-960;

// sum += a * b. Once `rounded` is set, it stays set.
inline void add_product(double& sum, double a, double b, bool& rounded) {
  const double term = a * b;
  const double total = sum + term;
  if (!rounded) {
    const bool exact_term =
        a == 1 || b == 1 ||
        (std::fma(a, b, -term) == 0 && std::abs(term) >= kSmallestCheckedProduct);
    rounded = !exact_term || total - sum != term || total - term != sum;
  }
  sum = total;
}

Matrix zero_matrix(Index rows, Index cols) {
  element_count(Shape{rows, cols});
  return Matrix::Zero(rows, cols);
}

}  // namespace

void SparseWriter::require_entries(Index entries) {
  require(entries <= kMaxEntries,
          "the operation is over the limit of {} coefficients: if the input has a fixed batch "
          "size, export with a batch of 1",
          kMaxEntries);
}

void SparseWriter::add(Index column, double value) {
  if (value != 0) {
    require_entries(rows.entry_count() + 1);
    rows.add(column, value);
  }
}

LinearMap::LinearMap(Matrix dense, bool rounded)
    : rows_(dense.rows()),
      cols_(dense.cols()),
      dense_(std::make_shared<Matrix>(std::move(dense))),
      rounded_(rounded) {}

LinearMap::LinearMap(SparseWriter sparse, Index cols, bool rounded)
    : rows_(sparse.rows.rows()),
      cols_(cols),
      sparse_(std::make_shared<const SparseRows<double>>(std::move(sparse.rows))),
      rounded_(rounded) {}

LinearMap LinearMap::diagonal(std::span<const double> factors, bool rounded) {
  SparseWriter sparse;
  for (Index i = 0; i < std::ssize(factors); ++i) {
    sparse.add(i, factors[i]);
    sparse.end_row();
  }
  LinearMap map(std::move(sparse), std::ssize(factors), rounded);
  map.identity_ = !rounded && std::ranges::all_of(factors, [](double f) { return f == 1; });
  return map;
}

LinearMap LinearMap::identity(Index size) {
  SparseWriter::require_entries(size);
  return diagonal(std::vector<double>(size, 1.0));
}

LinearMap LinearMap::selection(std::span<const Index> sources, Index cols) {
  SparseWriter sparse;
  bool in_place = std::ssize(sources) == cols;
  for (Index row = 0; row < std::ssize(sources); ++row) {
    if (sources[row] >= 0) {
      sparse.add(sources[row], 1);
    }
    sparse.end_row();
    in_place = in_place && sources[row] == row;
  }
  LinearMap map(std::move(sparse), cols);
  map.identity_ = in_place;
  return map;
}

std::span<const double> LinearMap::entries() const {
  return {dense_->data(), static_cast<size_t>(dense_->size())};
}

LinearMap LinearMap::reshaped(Index rows, Index cols) const {
  LinearMap map = *this;
  map.rows_ = rows;
  map.cols_ = cols;
  return map;
}

LinearMap LinearMap::transposed() const {
  constexpr Index kStrip = 16;  // rows read together, so that whole cache lines are written
  const Eigen::Map<const Matrix> source(dense_->data(), rows_, cols_);
  Matrix result(cols_, rows_);
  for (Index first = 0; first < rows_; first += kStrip) {
    const Index count = std::min(kStrip, rows_ - first);
    result.middleCols(first, count) = source.middleRows(first, count).transpose();
  }
  return LinearMap(std::move(result), rounded_);
}

template <typename Visit>
void LinearMap::for_row(Index row, const Visit& visit) const {
  if (dense_) {
    const double* values = dense_->data() + row * cols_;
    for (Index column = 0; column < cols_; ++column) {
      if (values[column] != 0) {
        visit(column, values[column]);
      }
    }
  } else if (sparse_) {
    for (const auto& [column, value] : sparse_->row(row)) {
      visit(Index{column}, value);
    }
  }
}

// fill_row(row, add) calls add(column, a, b) for each product a * b that belongs in the row.
template <typename FillRow>
LinearMap LinearMap::accumulated(Index rows, Index cols, bool dense, bool rounded,
                                 const FillRow& fill_row) {
  if (dense) {
    Matrix sums = zero_matrix(rows, cols);
    for (Index row = 0; row < rows; ++row) {
      fill_row(row, [&](Index column, double a, double b) {
        add_product(sums(row, column), a, b, rounded);
      });
    }
    return LinearMap(std::move(sums), rounded);
  }
  SparseWriter sparse;
  std::vector<double> sums(cols);
  std::vector<Index> touched;
  for (Index row = 0; row < rows; ++row) {
    fill_row(row, [&](Index column, double a, double b) {
      if (sums[column] == 0) {
        touched.push_back(column);
      }
      add_product(sums[column], a, b, rounded);
    });
    for (const Index column : touched) {
      sparse.add(column, std::exchange(sums[column], 0));
    }
    sparse.end_row();
    touched.clear();
  }
  return {std::move(sparse), cols, rounded};
}

Matrix LinearMap::to_matrix() && {
  if (dense_) {
    Matrix matrix = dense_.use_count() == 1 ? std::move(*dense_) : Matrix(*dense_);
    matrix.resize(rows_, cols_);  // keeps the entries, as their number is the same
    return matrix;
  }
  Matrix matrix = zero_matrix(rows_, cols_);
  for (Index row = 0; row < rows_; ++row) {
    for_row(row, [&](Index column, double value) { matrix(row, column) += value; });
  }
  return matrix;
}

LinearMap::Form LinearMap::form() const {
  if (identity_ || dense_) {
    return identity_ ? Form::identity : Form::dense;
  }
  Form form = rows_ == cols_ ? Form::identity : Form::selection;
  for (Index row = 0; row < rows_; ++row) {
    Index count = 0;
    for_row(row, [&](Index column, double value) {
      ++count;
      if (column != row || value != 1) {
        form = std::max(form, std::abs(value) == 1 ? Form::selection : Form::scaling);
      }
    });
    if (count > 1) {
      return Form::sparse;
    }
    form = count == 0 ? std::max(form, Form::selection) : form;
  }
  return form;
}

bool LinearMap::all_zero() const {
  return dense_ ? dense_->isZero(0) : !sparse_ || sparse_->entry_count() == 0;
}

LinearOperator LinearMap::to_operator() const {
  if (dense_) {
    return dense_->rows() == rows_ ? LinearOperator::dense(dense_)
                                   : LinearOperator::dense(LinearMap(*this).to_matrix());
  }
  if (form() == Form::identity) {
    return LinearOperator::identity(rows_);
  }
  SparseRows<double> sorted;
  sorted.reset(cols_);
  std::vector<std::pair<Index, double>> entries;
  for (Index row = 0; row < rows_; ++row) {
    entries.clear();
    for_row(row, [&](Index column, double value) { entries.emplace_back(column, value); });
    std::ranges::sort(entries);
    for (size_t i = 0; i < entries.size(); ++i) {
      if (i + 1 < entries.size() && entries[i + 1].first == entries[i].first) {
        entries[i + 1].second += entries[i].second;
      } else {
        sorted.add(entries[i].first, entries[i].second);
      }
    }
    sorted.end_row();
  }
  return sparse_or_dense(std::move(sorted));
}

LinearOperator sparse_or_dense(SparseRows<double> rows) {
  if (rows.entry_count() <= rows.rows() * rows.cols() / 2) {
    return LinearOperator::sparse(std::move(rows));
  }
  Matrix matrix = Matrix::Zero(rows.rows(), rows.cols());
  for (Index row = 0; row < rows.rows(); ++row) {
    for (const auto& [column, value] : rows.row(row)) {
      matrix(row, column) = value;
    }
  }
  return LinearOperator::dense(std::move(matrix));
}

std::optional<LinearMap> LinearMap::repeated_block(Index copies, bool stacked) const {
  if (rows_ % copies != 0 || (!stacked && cols_ % copies != 0)) {
    return std::nullopt;
  }
  const Index rows = rows_ / copies;
  const Index cols = stacked ? cols_ : cols_ / copies;
  const auto block_row = [&](Index copy, Index row) {
    std::vector<std::pair<Index, double>> found;
    for_row(copy * rows + row, [&](Index column, double value) {
      found.emplace_back(stacked ? column : column - copy * cols, value);
    });
    std::ranges::sort(found);
    return found;
  };
  SparseWriter block;
  for (Index row = 0; row < rows; ++row) {
    // An entry outside the first block would have to repeat past the last column.
    const auto first = block_row(0, row);
    for (Index copy = 1; copy < copies; ++copy) {
      if (block_row(copy, row) != first) {
        return std::nullopt;
      }
    }
    for (const auto& [column, value] : first) {
      block.add(column, value);
    }
    block.end_row();
  }
  return LinearMap(std::move(block), cols, rounded_);
}

LinearMap LinearMap::times(const LinearMap& inner, LargeProducts* products) const {
  const LinearMap& outer = *this;
  if (outer.identity_ || inner.is_zero()) {
    return outer.identity_ ? inner : LinearMap(outer.rows_, inner.cols_);
  }
  if (inner.identity_) {
    return outer;
  }
  const double work = static_cast<double>(outer.rows_ * outer.cols_) * inner.cols_;
  if (outer.dense_ && inner.dense_ && inner.cols_ > 1 && work > kCheckedProductWork) {
    const auto view = [](const LinearMap& map) {
      return View<const double>(map.dense_->data(), map.rows_, map.cols_, map.cols_);
    };
    element_count(Shape{outer.rows_, inner.cols_});
    if (products != nullptr) {
      products->used = true;
    }
    const auto multiplied =
        products != nullptr && products->through_blas ? product : ordered_product;
    return LinearMap(multiplied(view(outer), view(inner)), true);
  }
  return LinearMap::accumulated(outer.rows_, inner.cols_, outer.dense_ || inner.dense_,
                                outer.rounded_ || inner.rounded_, [&](Index row, const auto& add) {
                                  outer.for_row(row, [&](Index middle, double a) {
                                    inner.for_row(middle, [&](Index j, double b) { add(j, a, b); });
                                  });
                                });
}

LinearMap operator+(const LinearMap& left, const LinearMap& right) {
  if (left.is_zero() || right.is_zero()) {
    return left.is_zero() ? right : left;
  }
  return LinearMap::accumulated(left.rows_, left.cols_, left.dense_ || right.dense_,
                                left.rounded_ || right.rounded_, [&](Index row, const auto& add) {
                                  const auto add_entry = [&](Index j, double a) { add(j, a, 1); };
                                  left.for_row(row, add_entry);
                                  right.for_row(row, add_entry);
                                });
}

}  // namespace kinkbound::io
