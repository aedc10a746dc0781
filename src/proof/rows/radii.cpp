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

OutputGap ProvedRadii::lead(Index row, Index other) const {
  const Index shift = outputs_.value.cols() == 1 ? 1 : 0;
  return {other - shift, classes_[row] - shift};
}

std::vector<Index> ProvedRadii::open_rivals(RowRadius wanted) const {
  std::vector<Index> rivals;
  rivals.reserve(class_count());
  for (Index other = 0; other < class_count(); ++other) {
    if (radii_(wanted.row, other) < wanted.radius) {
      rivals.push_back(other);
    }
  }
  return rivals;
}

double ProvedRadii::add_linear_bounds(LeadBounds& bounds, RowRadius wanted, LeadEffort effort) {
  const auto [row, radius] = wanted;
  const std::vector<Index> rivals = open_rivals(wanted);
  std::vector<OutputGap> leads(rivals.size());
  std::ranges::transform(rivals, leads.begin(),
                         [&](Index other) { return lead(wanted.row, other); });
  const std::vector<double>& found = bounds.bound(&rows_(row, 0), radius, leads, effort);
  double greatest = -kUnproved;
  for (size_t k = 0; k < rivals.size(); ++k) {
    add_lead(row, rivals[k], radius, found[k]);
    greatest = larger(greatest, found[k]);
  }
  return greatest;
}

double any_margin_constant(double constant, Norm output_norm) {
  // The dual norm of (1, -1).
  return output_norm == Norm::l1
             ? constant
             : above(constant * (output_norm == Norm::l2 ? std::numbers::sqrt2 : 2));
}

}  // namespace kinkbound::proof
