#include "certify/graph/box_cell.hpp"

namespace kinkbound {
namespace {

constexpr int kMostPasses = 40;
/// Each wall is met with this much to spare, so that the ascent ends.
constexpr float kSpare = 2e-3F;
constexpr float kClearlyNegative = 1e-4F;

}  // namespace

void BoxCell::clear() {
  walls_.clear();
  sum_.setZero(region_.input_count());
}

void BoxCell::add_wall(Index constraint, const double* g) {
  const Index inputs = region_.input_count();
  Vector normal(inputs);
  double offset = g[inputs];
  for (Index k = 0; k < inputs; ++k) {
    const auto [low, high] = region_.box()[k];
    normal[k] = g[k] * (high - low) / 2;
    offset += g[k] * (high + low) / 2;
  }
  const double length = normal.lpNorm<1>() + 1e-300;
  walls_.push_back({constraint, (normal / length).cast<float>(),
                    static_cast<float>(std::clamp(offset / length, -2.0, 2.0)), length});
}

// A Newton step. Where nearly all inputs are clipped it would be endless, so it is kept in scale.
float BoxCell::update(Wall& wall) {
  constexpr float kLeastCurvatureShare = 0.03F;
  const float slack = wall.normal.dot(sum_.cwiseMax(-1).cwiseMin(1)) + wall.offset;
  if (slack < kSpare || wall.weight > 0) {
    const float curvature =
        (wall.normal.array().square() * (1.5F - sum_.array().abs()).max(0).min(1)).sum() +
        kLeastCurvatureShare * wall.normal.squaredNorm() + 1e-30F;
    const float step = std::max((kSpare - slack) / curvature, -wall.weight);
    wall.weight += step;
    sum_ += step * wall.normal;
  }
  return slack;
}

Cell::Verdict BoxCell::ascend() {
  multipliers_.clear();
  for (int pass = 0; pass < kMostPasses; ++pass) {
    float least = 1;
    float offset = 0;
    float total = 0;
    for (Wall& wall : walls_) {
      least = std::min(least, update(wall));
      offset += wall.weight * wall.offset;
      total += wall.weight;
    }
    if (least > 0) {
      return Cell::Verdict::inhabited;
    }
    if (offset + sum_.lpNorm<1>() < -kClearlyNegative * total) {
      for (const Wall& wall : walls_) {
        if (wall.weight > 0) {
          multipliers_.push_back(
              {static_cast<std::int32_t>(wall.constraint), wall.weight / wall.length});
        }
      }
      return Cell::Verdict::empty;
    }
  }
  return Cell::Verdict::undecided;
}

Cell::Verdict BoxCell::solve_afresh() { return ascend(); }

// The weights that the other walls had are put back, as the start of the next probe.
Cell::Verdict BoxCell::probe_wall(Index constraint, const double* g) {
  std::vector<float> weights;
  sum_.setZero();
  for (const Wall& wall : walls_) {
    weights.push_back(wall.weight);
    sum_ += wall.weight * wall.normal;
  }
  add_wall(constraint, g);
  const Cell::Verdict verdict = ascend();
  walls_.pop_back();
  for (size_t i = 0; i < weights.size(); ++i) {
    walls_[i].weight = weights[i];
  }
  return verdict;
}

Vector BoxCell::point() const {
  Vector point(sum_.size());
  for (Index k = 0; k < point.size(); ++k) {
    const auto [low, high] = region_.box()[k];
    point[k] = (low + high + std::clamp<double>(sum_[k], -1, 1) * (high - low)) / 2;
  }
  return point;
}

}  // namespace kinkbound
