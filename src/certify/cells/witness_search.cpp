#include "certify/cells/witness_search.hpp"

#include "certify/splitting.hpp"
#include "certify/vectors.hpp"

namespace kinkbound {

// Boyd's power method, from the row of the largest entry.
double estimate_jacobian_norm(const Matrix& jacobian, const proof::JacobianLines& lines,
                              bool thorough) {
  const Norm from = lines.input_norm();
  const Norm into = lines.output_norm();
  Index first = 0;
  jacobian.rowwise().squaredNorm().maxCoeff(&first);
  double norm = 0;
  for (Index row = 0; row < jacobian.rows(); ++row) {
    if (row != first && into != Norm::linf && !(thorough && row < proof::kMostCellInputs)) {
      continue;
    }
    Vector gradient = jacobian.row(row);
    for (int step = into == Norm::linf ? 0 : (thorough ? 30 : 2); step > 0; --step) {
      const Vector image = witness::times(jacobian, witness::steepest(gradient, from));
      gradient = witness::combine(jacobian, witness::steepest(image, dual(into)));
    }
    norm = std::max(norm, witness::length(gradient, dual(from)));
  }
  for (Index column = 0; column < jacobian.cols() && from == Norm::l1; ++column) {
    norm = std::max(norm, witness::length(jacobian.col(column), into));
  }
  return norm;
}

CellWitnessSearch::CellWitnessSearch(const proof::CellChecker& checker, double scale,
                                     std::uint64_t seed)
    : problem_(checker.problem()),
      region_(checker.cells().new_region()),
      scale_(scale),
      sample_work_(1e4 + 8 * region_->pass_work()),
      random_(seed, 2),
      best_(problem_, false) {}

int CellWitnessSearch::samples() const {
  constexpr double kFirstWork = 1e7;
  constexpr int kMostDoublings = 6;
  const double first = std::clamp(kFirstWork / sample_work_, 8.0,
                                  static_cast<double>(region_->open_kinks()) / 2 + 8);
  return static_cast<int>(first) << std::min(rounds_, kMostDoublings);
}

Vector CellWitnessSearch::sample(const Vector& near, double share) {
  constexpr double kOctaves = 12;
  const double stretch = std::exp2(kOctaves * random_.uniform() - 3);
  Vector point(problem_.inputs());
  for (Index k = 0; k < point.size(); ++k) {
    const proof::Interval side = proof::bounds_of_input(problem_.domain, k);
    const std::optional<double> vast = scale_of_vast_side(side, scale_);
    double middle = vast ? std::clamp(0.0, side.low, side.high) : side.low / 2 + side.high / 2;
    double reach = vast ? *vast * stretch : side.high / 2 - side.low / 2;
    if (near.size() > 0) {
      middle = near[k];
      reach = share * (vast ? *vast + std::abs(middle) : reach);
    }
    point[k] = middle + reach * (2 * random_.uniform() - 1);
  }
  return best_.projected(std::move(point));
}

// The first half of a round samples all over, and the second near its steepest point so far.
void CellWitnessSearch::explore(double enough, const std::function<bool()>& stop) {
  constexpr double kOctaves = 7;
  Vector steepest;
  double slope = -1;
  Matrix jacobian;
  const int count = samples();
  for (int i = 0; i < count && slope < enough && (i == 0 || !stop()); ++i) {
    const double share = std::exp2(-kOctaves * random_.uniform());
    Vector point = sample(2 * i < count ? Vector() : steepest, share);
    region_->find_jacobian(point, jacobian);
    if (const double own = estimate_jacobian_norm(jacobian, problem_.lines, false); own > slope) {
      slope = own;
      steepest = std::move(point);
    }
  }
  if (slope > best_.slope()) {
    offer(steepest);
  }
  ++rounds_;
}

}  // namespace kinkbound
