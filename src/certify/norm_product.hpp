#pragma once

#include "kinkbound/question.hpp"
#include "model/graph.hpp"

namespace kinkbound {

/// Estimates |output weight| * (steepest slope) * |hidden weight| + |skip|, the bound that people
/// use without a solver. Always finite.
double norm_product(const Network& network, const Question& question);
/// The same at any depth: norms multiply along a path, and add where paths meet.
double norm_product(const std::vector<GraphNode>& nodes, Norm norm);

}  // namespace kinkbound
