#include "certify/cells/witness_search.hpp"

#include "certify/splitting.hpp"
#include "certify/vectors.hpp"

namespace kinkbound {

// Boyd's power method, from the row of the largest entry.
double estimate_jacobian_norm(const Matrix& jacobian, const proof::JacobianSlices& slices,
                              bool thorough) {
  const Norm from = slices.input_norm();
  const Norm into = slices.output_norm();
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
                                     const CertifyOptions& options)
    : problem_(checker.problem()),
      region_(checker.cells().new_region()),
      scale_(scale),
      options_(options),
      random_(options.seed, 2),
      best_(problem_, false) {}

double CellWitnessSearch::round_work() const {
  // So late that a search which is about to close does not wait for it.
  constexpr double kWorkBeforeAnAscent = 6e9;
  // Its products are in float32 and in batches.
  constexpr double kCostOfItsWork = 0.25;
  return ascent_ ? kCostOfItsWork * ascent_->round_work() : kWorkBeforeAnAscent;
}

void CellWitnessSearch::explore(double enough, const std::function<bool()>& stop) {
  if (!std::exchange(sampled_, true)) {
    sample_round(enough, stop);
    return;
  }
  if (!ascent_) {
    const proof::Ranges unknown{std::vector<proof::UnitBounds>(problem_.units()), {}};
    ascent_.emplace(problem_, unknown, FloatMatrix(), proof::kUnproved, options_);
  }
  ascent_->explore(enough, stop);
  best_.adopt(ascent_->pair(), ascent_->slope());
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

// The first half of the round samples all over, and the second near its steepest point so far.
void CellWitnessSearch::sample_round(double enough, const std::function<bool()>& stop) {
  constexpr double kOctaves = 7;
  constexpr double kMostWork = 1e6;
  Vector steepest;
  double slope = -1;
  Matrix jacobian;
  const double wanted = static_cast<double>(region_->open_kinks()) / 2;
  const auto count = static_cast<int>(8 + std::min(kMostWork / region_->pass_work(), wanted));
  for (int i = 0; i < count && slope < enough && (i == 0 || !stop()); ++i) {
    const double share = std::exp2(-kOctaves * random_.uniform());
    Vector point = sample(2 * i < count ? Vector() : steepest, share);
    region_->find_jacobian(point, jacobian);
    if (const double own = estimate_jacobian_norm(jacobian, problem_.slices, false); own > slope) {
      slope = own;
      steepest = std::move(point);
    }
  }
  if (slope > best_.slope()) {
    offer(steepest);
  }
}

}  // namespace kinkbound
