#include "paper/law/data_floor/feasible_fit.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>

namespace kinkbound::flows {
namespace {

constexpr Index kSweepsBeforeEnvelopes = 4;

// Near rounding level, only equal values are sure to meet the slope.
double allowed_rise(const Edge& edge, double slope) {
  constexpr double kRoundingLevel = 0x1p-50;
  return std::max(slope * edge.length - kRoundingLevel, 0.0);
}

bool pull_ends_together(const Points& points, const Edge& edge, double slope, Values& fit) {
  const double rise = points.rise(fit, edge.from, edge.to);
  const double allowed = allowed_rise(edge, slope);
  if (rise <= allowed * (1 + kSlopeSlack)) {
    return false;
  }
  const double share = points.weight(edge.to) / (points.weight(edge.from) + points.weight(edge.to));
  // Going past the limit ends the repair in fewer sweeps.
  const double kept = std::max(allowed - 0.5 * (rise - allowed), 0.0) / rise;
  for (Index column = 0; column < points.outputs(); ++column) {
    double& high = fit[edge.from * points.outputs() + column];
    double& low = fit[edge.to * points.outputs() + column];
    const double step = high - low;
    high -= share * (1 - kept) * step;
    low = high - kept * step;
  }
  return true;
}

// The mean of the greatest function below `fit` that meets the slope and the least above it.
void average_envelopes(const std::vector<Edge>& edges, double slope, Values& fit) {
  std::vector<Index> starts(fit.size() + 1);
  for (const Edge& edge : edges) {
    ++starts[edge.from];
    ++starts[edge.to];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<std::pair<Index, double>> links(2 * edges.size());
  for (const Edge& edge : edges) {
    const double rise = allowed_rise(edge, slope * (1 + kSlopeSlack));
    links[--starts[edge.from]] = {edge.to, rise};
    links[--starts[edge.to]] = {edge.from, rise};
  }
  const auto envelope_above = [&](double sign) {
    Values envelope(fit.size());
    std::priority_queue<std::pair<double, Index>> queue;
    for (Index point = 0; point < std::ssize(fit); ++point) {
      envelope[point] = sign * fit[point];
      queue.emplace(envelope[point], point);
    }
    while (!queue.empty()) {
      const auto [value, point] = queue.top();
      queue.pop();
      for (Index link = starts[point]; link < starts[point + 1] && value == envelope[point];
           ++link) {
        if (const auto [other, rise] = links[link]; value - rise > envelope[other]) {
          envelope[other] = value - rise;
          queue.emplace(envelope[other], other);
        }
      }
    }
    return envelope;
  };
  const Values upper = envelope_above(1);
  const Values negated_lower = envelope_above(-1);
  for (std::size_t point = 0; point < fit.size(); ++point) {
    fit[point] = (upper[point] - negated_lower[point]) / 2;
  }
}

}  // namespace

Values repaired_fit(const Points& points, const FlowSolver& solver, Index sweeps) {
  Values fit = solver.fit();
  const bool scalar = points.outputs() == 1;
  // Only edges with an end that has moved since their last visit need another.
  std::vector<Index> moved_in(points.size(), 0);
  bool moved = true;
  for (Index sweep = 1; moved && sweep <= (scalar ? kSweepsBeforeEnvelopes : sweeps); ++sweep) {
    moved = false;
    for (const Edge& edge : solver.edges()) {
      if (std::max(moved_in[edge.from], moved_in[edge.to]) + 1 >= sweep &&
          pull_ends_together(points, edge, solver.slope(), fit)) {
        moved_in[edge.from] = moved_in[edge.to] = sweep;
        moved = true;
      }
    }
  }
  if (moved && scalar) {
    average_envelopes(solver.edges(), solver.slope(), fit);
  }
  return fit;
}

double stretched_constant(const Points& points, const Values& fit, double slope, double budget) {
  const Values shape = points.centred(fit);
  Values residual = points.centred(points.labels());
  std::ranges::transform(residual, shape, residual.begin(), std::minus());
  // The error at a stretch of 1 + t is |residual - t shape|^2.
  const double size = points.inner(shape, shape);
  const double along = points.inner(shape, residual);
  const double discriminant = along * along - size * (points.inner(residual, residual) - budget);
  if (size <= 0 || discriminant < 0) {
    return std::numeric_limits<double>::infinity();
  }
  return slope * std::abs(1 + (along - std::sqrt(discriminant)) / size);
}

}  // namespace kinkbound::flows
