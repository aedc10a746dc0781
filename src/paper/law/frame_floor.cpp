#include "paper/law/frame_floor.hpp"

#include <algorithm>
#include <cmath>

#include "paper/law/net_floor.hpp"
#include "paper/law/scalar_search.hpp"
#include "paper/law/tails.hpp"

namespace kinkbound::law {
namespace {

constexpr std::array kFrameTestNames = {"F", "F1", "F2"};

using Levels = std::array<double, FrameTest::kLevels + 1>;

/// 1 - s_j for j from 0. The levels themselves would lose their digits near 1.
const Levels& level_gaps() {
  static const Levels gaps = [] {
    Levels values{};
    for (size_t j = 0; j < values.size(); ++j) {
      values[j] = std::exp2(-static_cast<double>(j) / 4);
    }
    return values;
  }();
  return gaps;
}

/// SO(2) is flat, so Brownian motion on it has no such entropy bound: a third column stands in.
double frame_columns(double kinks) { return kinks == 1 ? 3 : kinks + 1; }

/// E(s) at s = 1 - gap: the relative entropy of a blurred frame of p columns.
double blurred_frame_entropy(double p, double d, double gap) {
  const double log_level = std::log1p(-gap);
  const double plane = -p * (d - p) / 2 * std::log(gap * (2 - gap));
  const double turn =
      p == 1 ? 0 : -p * (p - 1) / 4 * std::log(-std::expm1(log_level * (p - 2) / (d - 2)));
  return plane + turn;
}

/// The slopes of the greatest convex minorant of the points (s_j, heights[j]), by pooling adjacent
/// violators. Entry j is the slope just before s_j. As computed, they never decrease.
Levels minorant_slopes(const Levels& heights) {
  const Levels& gaps = level_gaps();
  const auto slope = [&](size_t from, size_t to) {
    return (heights[to] - heights[from]) / (gaps[from] - gaps[to]);
  };
  std::array<size_t, FrameTest::kLevels + 1> corners{};
  size_t last = 0;
  for (size_t j = 1; j < heights.size(); ++j) {
    while (last > 0 && slope(corners[last - 1], corners[last]) > slope(corners[last], j)) {
      --last;
    }
    corners[++last] = j;
  }
  Levels slopes{};
  for (size_t corner = 0; corner < last; ++corner) {
    std::fill(slopes.begin() + corners[corner] + 1, slopes.begin() + corners[corner + 1] + 1,
              slope(corners[corner], corners[corner + 1]));
  }
  return slopes;
}

}  // namespace

std::vector<FrameTest::Kind> FrameTest::kinds_for(const ScalarLaw& law, double kinks) {
  if (law.inputs != InputLaw::sphere || frame_columns(kinks) >= law.d) {
    return {};
  }
  return law.noise ? std::vector{Kind::f1, Kind::f2} : std::vector{Kind::f};
}

FrameTest::FrameTest(const FloorClaim& claim, double kinks, Kind kind)
    : claim_(claim), kind_(kind), profiles_(KinkEntropy::of_profiles(claim, kinks)) {
  for (size_t j = 1; j <= kLevels; ++j) {
    level_nats_[j - 1] = blurred_frame_entropy(frame_columns(kinks), claim.law.d, level_gaps()[j]) +
                         std::log(static_cast<double>(kLevels)) + claim.penalty;
  }
}

// D_j, from K_j.
double FrameTest::deviation(double nats) const {
  const double n = claim_.law.n;
  const double u = nats / n;
  if (kind_ == Kind::f) {
    return 2 * nats;
  }
  if (kind_ == Kind::f1) {
    return n * chi_square_ratio(u);
  }
  const double mean = u + std::log1p(2 * u) / 2;
  return n * mean * mean * (1 + 1 / (2 * u));
}

// Any positive weights b_j that never decrease are valid. The minorant only makes C small.
double FrameTest::chain_cost(double lipschitz, double mesh) const {
  const Levels& gaps = level_gaps();
  const double profile_nats = profiles_(lipschitz, mesh);
  Levels heights{};
  for (size_t j = 1; j <= kLevels; ++j) {
    heights[j] = deviation(profile_nats + level_nats_[j - 1]) / (1 - gaps[j]);
  }
  const Levels squared_weights = minorant_slopes(heights);
  double variance = 0;
  double cost = 0;
  for (size_t j = 1; j <= kLevels; ++j) {
    variance += squared_weights[j] * (gaps[j - 1] - gaps[j]);
    const double next = j < kLevels ? 1 / std::sqrt(squared_weights[j + 1]) : 0;
    cost += (1 / std::sqrt(squared_weights[j]) - next) * std::sqrt(heights[j] * variance);
  }
  return cost;
}

double FrameTest::room(double lipschitz, double mesh) const {
  const double d = claim_.law.d;
  const double blur = std::sqrt(-2 * std::log1p(-level_gaps().back()) * (d - 1) / (d - 2));
  const double radius = std::sqrt(claim_.mse) + mesh + lipschitz * blur;
  return kind_ == Kind::f2 ? forced_covariance(claim_, radius) : forced_spread(claim_, radius);
}

FloorProof FrameTest::operator()(double lipschitz) const {
  FloorProof proof{.test = kFrameTestNames[static_cast<size_t>(kind_)],
                   .penalty = claim_.penalty,
                   .mse = claim_.mse};
  if (room(lipschitz, 0) <= 0) {
    return proof;
  }
  const double scale = lipschitz / std::sqrt(claim_.law.n * (claim_.law.d - 2));
  const auto slack = [&](double log_mesh) {
    const double mesh = std::exp(log_mesh);
    return room(lipschitz, mesh) - scale * chain_cost(lipschitz, mesh);
  };
  const double widest = std::log(claim_.law.variance()) / 2;
  const double mesh = std::exp(highest_point(slack, widest - 20, widest, 5, 14).at);
  const double reach = std::max(0.0, room(lipschitz, mesh)) / scale;
  const double cost = chain_cost(lipschitz, mesh);
  proof.exponent = reach * reach / 2;
  proof.entropy = cost * cost / 2 - proof.penalty;
  return proof;
}

}  // namespace kinkbound::law
