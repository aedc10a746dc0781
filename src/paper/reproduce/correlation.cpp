#include "paper/reproduce/correlation.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace kinkbound::reproduction {

std::vector<Candidate> search_candidates(Index samples, Index dim, Index width, double lipschitz,
                                         ExperimentContext& context) {
  std::vector<Candidate> candidates(context.size(8, 1));
  for (Candidate& candidate : candidates) {
    context.begin(fmt::format("n = {}, m = {}", samples, width));
    const Dataset data = context.sphere_data(samples, dim);
    const FitResult found = context.fit(
        data,
        {.width = width, .lipschitz = lipschitz, .steps = context.size(400, 60), .batch = samples});
    const Matrix values = evaluate(found.network, data.inputs);
    const double mean = values.mean();
    const double upper = found.constant.bracket.upper();
    for (Index i = 0; i < samples; ++i) {
      candidate.values.push_back(upper > 0 ? (values(i, 0) - mean) / upper : 0);
      candidate.labels.push_back(data.labels(i, 0));
    }
  }
  return candidates;
}

double mean_correlation(const std::vector<Candidate>& candidates, double lipschitz) {
  constexpr int kShifts = 20;
  double total = 0;
  for (const auto& [values, labels] : candidates) {
    double best = 0;
    for (int shift = -kShifts; shift <= kShifts; ++shift) {
      const double offset = static_cast<double>(shift) / kShifts;
      double sum = 0;
      for (std::size_t i = 0; i < values.size(); ++i) {
        sum += labels[i] * std::clamp(lipschitz * values[i] + offset, -1.0, 1.0);
      }
      best = std::max(best, sum);
    }
    total += best / static_cast<double>(values.size());
  }
  return total / static_cast<double>(candidates.size());
}

}  // namespace kinkbound::reproduction
