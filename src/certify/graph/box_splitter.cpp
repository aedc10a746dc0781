#include "certify/graph/box_splitter.hpp"

#include "certify/graph/cost.hpp"
#include "certify/splitting.hpp"
#include "model/batch.hpp"
#include "proof/graph/taylor.hpp"

namespace kinkbound {
namespace {

/// A smooth unit bends within this distance of 0.
constexpr double kBendingReach = 3;
constexpr double kScalesInTheCentralChart = 4;

}  // namespace

bool BoxSplitter::suits(const proof::GraphProblem& problem) {
  return problem.has_smooth_units && problem.inputs() <= kMostInputsToSplit &&
         proof::TaylorBound::applies_to(problem) && !problem.has_kinked_units;
}

// Outside the central chart there are only intervals, so it reaches to where most units saturate.
BoxSplitter::BoxSplitter(const proof::GraphRegion& region, double scale)
    : region_(region), chart_size_(kScalesInTheCentralChart * scale) {
  const proof::GraphProblem& problem = region.problem();
  GraphBatch<double> batch(problem.nodes);
  batch.resize(problem.inputs() + 1);
  batch[0].setIdentity();
  const Index first = problem.node_of(0);
  for (Index index = 1; index <= first; ++index) {
    batch.pull(index);
    batch[index].rightCols(1) += problem.nodes[index].bias;
  }
  sensitivities_ = batch[first].cwiseAbs().colwise().sum();
  sensitivities_[problem.inputs()] += kBendingReach * static_cast<double>(batch[first].rows());
}

std::optional<proof::Split> BoxSplitter::split() const {
  if (!region_.boxed()) {
    const proof::Split chart{.value = chart_size_, .kind = proof::Split::Kind::chart};
    return region_.allows(chart) ? std::optional(chart) : std::nullopt;
  }
  Vector spans = sensitivities_;
  for (Index k = 0; k < spans.size(); ++k) {
    spans[k] *= region_.box()[k].high - region_.box()[k].low;
  }
  Index coordinate = 0;
  spans.maxCoeff(&coordinate);
  return halve_side(region_, coordinate);
}

Vector box_center(const proof::InputRegion& region) {
  Vector center(region.input_count());
  for (Index k = 0; k < center.size(); ++k) {
    center[k] = (region.box()[k].low + region.box()[k].high) / 2;
  }
  return center;
}

std::vector<proof::Multiplier> faces_beyond_ball(const proof::InputRegion& region) {
  const Domain& ball = region.domain();
  std::vector<proof::Multiplier> faces;
  double square = 0;
  for (Index k = 0; k < region.input_count() && ball.radius() > 0; ++k) {
    const double center = ball.center()[k];
    const double gap = std::clamp(center, region.box()[k].low, region.box()[k].high) - center;
    if (gap != 0) {
      faces.push_back({static_cast<std::int32_t>(2 * k + (gap > 0 ? 0 : 1)), std::abs(gap)});
      square += gap * gap;
    }
  }
  return square > ball.radius() * ball.radius() ? faces : std::vector<proof::Multiplier>();
}

}  // namespace kinkbound
