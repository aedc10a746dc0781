#include "certify/values/narrowing.hpp"

#include <numeric>

#include "certify/graph/cost.hpp"
#include "certify/graph/low_rank.hpp"

namespace kinkbound {
namespace {

constexpr Index kLeastUnitsToNarrow = 24;
constexpr double kMostNarrowingWork = 2e10;
/// Past this, the outputs of a quick search share one ellipsoid.
constexpr double kMostQuickNarrowingWork = 2e7;
constexpr int kNarrowingIterations = 16;
/// The room that a claim leaves the checker. The next is tried if one fails.
constexpr std::array kNarrowingSlacks{0.01, 0.04, 0.15, 0.6};
constexpr int kIterationsAfterAFailure = 8;

/// The entry after the last output stands for all of them at once.
void narrow_entries(proof::ValueProblem& problem, Index node, std::span<const Index> entries,
                    const std::function<bool()>& stop) {
  if (entries.empty() || stop()) {
    return;
  }
  const auto& [secant_problem, ranges] = problem.secants(node);
  const std::unique_ptr<LowRankSolver> low_rank = LowRankSolver::make(secant_problem);
  Random random(0);
  const Iterate start = widened({}, secant_problem.inputs(), kLanes, random);
  proof::Claim claim;
  for (size_t k = 0; k < entries.size() && !stop(); ++k) {
    const proof::GraphProblem& joint = problem.joint();
    const bool whole = entries[k] == secant_problem.outputs();
    low_rank->start(ranges,
                    whole ? proof::SliceRange{0, secant_problem.outputs()}
                          : proof::SliceRange{entries[k], entries[k] + 1},
                    start);
    for (int count = kNarrowingIterations; const double slack : kNarrowingSlacks) {
      for (int iteration = 0; iteration < count; ++iteration) {
        low_rank->step();
      }
      count = kIterationsAfterAFailure;
      low_rank->propose(claim, slack);
      proof::Narrowing narrowing{joint.first_unit[node] + entries[k], 0,
                                 std::vector<float>(secant_problem.units()), claim.scales};
      for (const proof::UnitRadius& each : claim.radii) {
        narrowing.radii[each.unit] = static_cast<float>(std::clamp(each.radius, 1e-37, 1e37));
      }
      if (problem.narrow(std::move(narrowing)) || stop()) {
        break;
      }
    }
  }
}

/// The node's units that are not stable, by how much their slopes' width can move later nodes.
std::vector<Index> entries_by_doubt(const proof::ValueProblem& problem, Index node) {
  const proof::GraphProblem& joint = problem.joint();
  Vector scores = Vector::Zero(joint.nodes[node].size());
  for (const GraphNode& later : std::span(joint.nodes).subspan(node + 1)) {
    for (const auto& [source, step] : later.terms) {
      if (source == node) {
        step.add_absolute_transposed(scores, Vector::Ones(later.size()));
      }
    }
  }
  std::vector<Index> entries;
  for (Index j = 0; j < scores.size(); ++j) {
    const proof::UnitBounds& unit = problem.ranges().units[joint.first_unit[node] + j];
    scores[j] *= (unit.slopes.high - unit.slopes.low) * (unit.range.high - unit.range.low);
    if (scores[j] > 0) {
      entries.push_back(j);
    }
  }
  std::ranges::sort(entries, std::greater(), [&](Index j) { return scores[j]; });
  return entries;
}

}  // namespace

bool narrowing_pays(const proof::ValueProblem& problem) {
  const proof::GraphProblem& joint = problem.joint();
  const auto units = std::span(problem.ranges().units).first(joint.units());
  return problem.has_secants() &&
         joint.units() - std::ranges::count_if(units, &proof::UnitBounds::stable) >=
             kLeastUnitsToNarrow &&
         ellipsoid_cost(joint, problem.ranges(), joint.inputs()).multiplications <=
             kMostNarrowingWork;
}

// The first node with units has exact ranges already.
void narrow_hidden_units(proof::ValueProblem& problem, Index most,
                         const std::function<bool()>& stop) {
  const proof::GraphProblem& joint = problem.joint();
  std::vector<std::pair<Index, std::vector<Index>>> chosen;
  for (Index node = joint.size() - 2; joint.first_unit[node] > 0 && most > 0; --node) {
    if (joint.nodes[node].has_units()) {
      std::vector<Index> entries = entries_by_doubt(problem, node);
      entries.resize(std::min(std::ssize(entries), most));
      most -= std::ssize(entries);
      chosen.emplace(chosen.begin(), node, std::move(entries));
    }
  }
  for (const auto& [node, entries] : chosen) {
    narrow_entries(problem, node, entries, stop);
  }
}

void narrow_outputs(proof::ValueProblem& problem, std::span<const Index> outputs, bool quick,
                    const std::function<bool()>& stop) {
  const proof::GraphProblem& joint = problem.joint();
  const double work = ellipsoid_cost(joint, problem.ranges(), joint.inputs()).multiplications;
  // With more layers of units, their ranges take most of the time in any case.
  const bool shallow = joint.first_unit[joint.size() - 2] == 0;
  if (quick && shallow && outputs.size() > 2 && work > kMostQuickNarrowingWork) {
    narrow_entries(problem, joint.size() - 1, std::array{joint.outputs()}, stop);
    return;
  }
  narrow_entries(problem, problem.joint().size() - 1, outputs, stop);
}

}  // namespace kinkbound
