#include "certify/incumbent.hpp"

#include "base/random.hpp"

namespace kinkbound {

Incumbent::Incumbent(proof::Checker& checker, WitnessSearch& search, const CertifyOptions& options)
    : checker_(checker), search_(search), options_(options) {}

bool Incumbent::explore(double upper, const std::function<bool()>& stop) {
  // The search's estimate and the proved slope differ by less than this.
  constexpr double kAllowance = 1 + 1e-9;
  const double enough =
      options_.at_most ? checker_.tree_scale(*options_.at_most) : upper / (1 + options_.gap);
  const std::lock_guard lock(mutex_);
  const double before = lower_;
  search_.explore(enough * kAllowance, [&] { return waiting_ > 0 || stop(); });
  publish();
  return lower_ > before;
}

void Incumbent::offer(const Vector& point) {
  ++waiting_;
  const std::lock_guard lock(mutex_);
  --waiting_;
  search_.offer(point);
  publish();
}

void Incumbent::adopt(const proof::Checker& other) {
  const std::lock_guard lock(mutex_);
  checker_.adopt_witness(other);
  take_lower_end();
}

Witness Incumbent::witness() {
  const std::lock_guard lock(mutex_);
  return checker_.witness();
}

void Incumbent::offer_whole(Witness witness) {
  const std::lock_guard lock(mutex_);
  checker_.offer_whole_witness(std::move(witness));
  take_lower_end();
}

void Incumbent::offer_wall(std::span<const double> g, const proof::InputRegion& region) {
  constexpr int kMostWalls = 4;
  constexpr int kPairs = 128;
  constexpr Index kMostInputs = 16;
  const Index inputs = region.input_count();
  const Eigen::Map<const Vector> normal(g.data(), inputs);
  const std::lock_guard lock(mutex_);
  if (inputs > kMostInputs || !std::isnormal(normal.squaredNorm()) ||
      ++walls_offered_ > kMostWalls) {
    return;
  }
  Random random(options_.seed, walls_offered_);
  for (int pair = 0; pair < kPairs; ++pair) {
    Vector point(inputs);
    for (Index k = 0; k < inputs; ++k) {
      const auto [low, high] = region.pivot() == inputs ? region.box()[k] : proof::Interval{-1, 1};
      point[k] = low + (high - low) * random.uniform();
    }
    point -= (normal.dot(point) + g[inputs]) / normal.squaredNorm() * normal;
    const Vector step = 0x1p-52 * point.cwiseAbs().maxCoeff() * normal.normalized();
    const Vector from = point + (random.uniform() - 1) * step;
    checker_.offer_witness({from, from + random.uniform() * step});
  }
  take_lower_end();
}

void Incumbent::publish() {
  if (search_.slope() > checked_slope_) {
    checked_slope_ = search_.slope();
    checker_.offer_witness(search_.pair());
    take_lower_end();
  }
}

void Incumbent::take_lower_end() {
  lower_ = checker_.lower();
  const double closing = std::max(lower_ * (1 + options_.gap) * (1 - 0x1p-51), lower());
  target_ = checker_.tree_scale(options_.at_most.value_or(closing));
}

}  // namespace kinkbound
