#pragma once

#include "proof/graph/problem.hpp"

namespace kinkbound {

/// A point of the domain at which the vector that node `index` normalises is as short as
/// Gauss-Newton steps can make it. Near 0 the slope is steep, in a region too small for a climb.
Vector shortest_point(const proof::GraphProblem& problem, Index index, Vector start);

}  // namespace kinkbound
