// The search for flat networks that correlate with random signs, as sections 7 and 9 need it.
#pragma once

#include <vector>

#include "paper/reproduce/experiment_context.hpp"

namespace kinkbound::reproduction {

/// A function with the proved constant 1 on the sphere, at the points of one draw of the data.
struct Candidate {
  /// Their mean is 0.
  std::vector<double> values;
  std::vector<double> labels;
};

/// For each of a few draws of signs on the sphere, the best fit found under `lipschitz`, rescaled.
std::vector<Candidate> search_candidates(Index samples, Index dim, Index width, double lipschitz,
                                         ExperimentContext& context);

/// The mean over candidates f of the largest (1/n) sum y_i clip(lipschitz f(x_i) + c) over a grid
/// of c in [-1, 1]. As f has a zero, each such function is at most 1 + 2 lipschitz in size.
double mean_correlation(const std::vector<Candidate>& candidates, double lipschitz);

}  // namespace kinkbound::reproduction
