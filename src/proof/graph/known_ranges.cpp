#include "proof/graph/known_ranges.hpp"

#include "model/same_node.hpp"
#include "proof/graph/region.hpp"
#include "proof/tree/region_checker.hpp"

namespace kinkbound::proof {
namespace {

bool is_same_domain(const Domain& one, const Domain& other) {
  const auto same = [](const Vector& a, const Vector& b) { return std::ranges::equal(a, b); };
  return one.kind() == other.kind() && one.radius() == other.radius() &&
         same(one.center(), other.center()) && same(one.lower(), other.lower()) &&
         same(one.upper(), other.upper());
}

std::span<const GraphNode> nodes_up_to_last_unit(const GraphProblem& problem) {
  return std::span(problem.nodes).first(problem.node_of(problem.units() - 1) + 1);
}

bool has_convolution(const GraphNode& node) {
  return std::ranges::any_of(node.terms, &LinearOperator::is_convolution, &GraphTerm::step);
}

}  // namespace

KnownRanges::KnownRanges(const GraphProblem& problem)
    : problem_(problem), ranges_(GraphRegion(problem, kSafetyFactorWhenFinding).ranges()) {}

std::optional<Ranges> KnownRanges::ranges_for(const GraphProblem& other) const {
  const std::span<const GraphNode> nodes = nodes_up_to_last_unit(problem_);
  if (other.general || other.range_method != problem_.range_method ||
      std::ranges::any_of(nodes, has_convolution) ||
      !is_same_domain(other.domain, problem_.domain) ||
      !std::ranges::equal(nodes_up_to_last_unit(other), nodes, is_same_node)) {
    return std::nullopt;
  }
  // The two may have other numbers of entries, so the sums are found anew, by intervals alone.
  Ranges ranges = ranges_;
  ranges.absolute_sums.setZero(other.first_value.back());
  RangeFinder(other, kSafetyFactorWhenFinding)
      .tighten(ranges, InputRegion(other.domain, other.inputs()), {},
               [](const auto&... /*node and its ranges*/) { return true; });
  return ranges;
}

}  // namespace kinkbound::proof
