// The data as the search sees it: equal inputs merged, and scaled by powers of two.
#pragma once

#include <vector>

#include "base/blas.hpp"

namespace kinkbound::flows {

/// A value for each point and label column, point by point.
using Values = std::vector<double>;

class Points {
 public:
  Points(const Matrix& inputs, const Matrix& labels, const std::vector<std::vector<Index>>& groups);

  [[nodiscard]] Index size() const { return std::ssize(rows_); }
  [[nodiscard]] Index outputs() const { return outputs_; }
  /// The first of the point's rows, and how many it has.
  [[nodiscard]] Index row(Index point) const { return rows_[point]; }
  [[nodiscard]] double weight(Index point) const { return weights_[point]; }
  /// The mean labels, in units of 2^label_exponent and less a constant.
  [[nodiscard]] const Values& labels() const { return labels_; }
  [[nodiscard]] int label_exponent() const { return label_exponent_; }
  /// The summed squared deviation of the point's rows from their mean label.
  [[nodiscard]] double scatter(Index point) const { return scatters_[point]; }

  /// Between two different points, in units of 2^input_exponent. Never 0.
  [[nodiscard]] double distance(Index i, Index j) const;
  [[nodiscard]] int input_exponent() const { return input_exponent_; }
  /// The centred inputs in those units. The squared distance of points i and j is at least
  /// low_norms[i] + low_norms[j] - 2 <coarse_i, coarse_j>, with the product taken in float32.
  [[nodiscard]] const FloatMatrix& coarse() const { return coarse_; }
  [[nodiscard]] const std::vector<double>& low_norms() const { return low_norms_; }
  /// The fraction of each squared norm that was given up for this.
  [[nodiscard]] double margin() const { return margin_; }

  /// |values_i - values_j|.
  [[nodiscard]] double rise(const Values& values, Index i, Index j) const;
  /// `values` less their weighted mean.
  [[nodiscard]] Values centred(Values values) const;
  /// The weighted inner product.
  [[nodiscard]] double inner(const Values& a, const Values& b) const;

 private:
  void merge_labels(const Matrix& labels, const std::vector<std::vector<Index>>& groups);
  void round_inputs();

  const Matrix& inputs_;
  Index outputs_;
  std::vector<Index> rows_;
  std::vector<double> weights_;
  Values labels_;
  std::vector<double> scatters_;
  int label_exponent_ = 0;
  int input_exponent_ = 0;
  FloatMatrix coarse_;
  std::vector<double> low_norms_;
  double margin_ = 0;
};

}  // namespace kinkbound::flows
