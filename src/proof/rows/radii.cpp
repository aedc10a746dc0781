#include "proof/rows/radii.hpp"

#include <numbers>

#include "proof/arithmetic/rounding.hpp"
#include "proof/rows/places.hpp"

namespace kinkbound::proof {

ProvedRadii::ProvedRadii(const Matrix& rows, const Outputs& outputs,
                         const std::vector<Index>& classes, const Domain& domain)
    : rows_(rows),
      outputs_(outputs),
      classes_(classes),
      ahead_(rows_inside(domain, rows)),
      radii_(Matrix::Zero(rows.rows(), std::max<Index>(outputs.value.cols(), 2))) {
  for (Index row = 0; row < rows.rows(); ++row) {
    ahead_[row] = ahead_[row] && least_margin_below(outputs, row, classes[row], 0) > 0;
    radii_(row, classes[row]) = std::numeric_limits<double>::max();
  }
}

void ProvedRadii::add_constant(Index row, Index other, double constant) {
  if (ahead_[row] && other != classes_[row] && constant >= 0) {
    const double quotient = margin_below(outputs_, row, classes_[row], other) / constant;
    const double radius = below(smaller(quotient, std::numeric_limits<double>::max()));
    radii_(row, other) = larger(radii_(row, other), radius);
  }
}

void ProvedRadii::add_lead(Index row, Index other, double radius, double lead) {
  if (ahead_[row] && lead < 0) {
    radii_(row, other) = larger(radii_(row, other), radius);
  }
}

void ProvedRadii::add_linear_bounds(LinearBounds& bounds, std::span<const RowRadius> wanted,
                                    int tuning_steps) {
  const Index shift = outputs_.value.cols() == 1 ? 1 : 0;
  Matrix rows(std::ssize(wanted), rows_.cols());
  Vector radii(rows.rows());
  std::vector<Difference> leads;
  for (Index k = 0; k < rows.rows(); ++k) {
    const auto [row, radius] = wanted[k];
    rows.row(k) = rows_.row(row);
    radii[k] = radius;
    for (Index other = 0; other < class_count() && ahead_[row]; ++other) {
      if (radii_(row, other) < radius) {
        leads.push_back({k, other - shift, classes_[row] - shift});
      }
    }
  }
  bounds.set_rows(std::move(rows), std::move(radii));
  const std::vector<bool> proved = bounds.prove_negative(leads, tuning_steps);
  for (size_t k = 0; k < leads.size(); ++k) {
    if (const auto [row, radius] = wanted[leads[k].row]; proved[k]) {
      radii_(row, leads[k].plus + shift) = radius;
    }
  }
}

double any_margin_constant(double constant, Norm output_norm) {
  // The dual norm of (1, -1).
  return output_norm == Norm::l1
             ? constant
             : above(constant * (output_norm == Norm::l2 ? std::numbers::sqrt2 : 2));
}

}  // namespace kinkbound::proof
