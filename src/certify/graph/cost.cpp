#include "certify/graph/cost.hpp"

#include "certify/graph/box_splitter.hpp"
#include "proof/arithmetic/rounding.hpp"
#include "proof/graph/triangle.hpp"

namespace kinkbound {

bool fits_float(const proof::GraphProblem& problem) {
  constexpr double kWidestScale = 0x1p12;
  const double widest_input = problem.slices.input_scales().maxCoeff();
  if (widest_input > kWidestScale || widest_input < 1 / kWidestScale) {
    return false;
  }
  for (const GraphNode& node : problem.nodes) {
    for (const auto& [source, step] : node.terms) {
      double largest = 0;
      if (step.kind() == LinearOperator::Kind::dense || step.is_convolution()) {
        largest = step.weight().cwiseAbs().maxCoeff();
      } else {
        for (Index row = 0; row < step.rows(); ++row) {
          step.for_each_in_row(row, [&](Index /*column*/, double weight) {
            largest = std::max(largest, std::abs(weight));
          });
        }
      }
      if (largest > kWidestScale || (largest > 0 && largest < 1 / kWidestScale)) {
        return false;
      }
    }
  }
  return true;
}

double pass_work(const std::vector<GraphNode>& nodes) {
  // What an entry costs beside its products.
  constexpr double kWorkPerValue = 16;
  double work = 0;
  for (const GraphNode& node : nodes) {
    work += kWorkPerValue * static_cast<double>(node.size());
    for (const GraphTerm& term : node.terms) {
      work += term.step.work();
    }
  }
  return work;
}

EllipsoidCost ellipsoid_cost(const proof::GraphProblem& problem, const proof::Ranges& ranges,
                             Index inputs) {
  EllipsoidCost cost;
  auto columns = static_cast<double>(inputs);
  // Columns with one entry cost next to nothing in the next product.
  double pending = columns;
  auto live = static_cast<double>(problem.inputs());
  std::vector<double> ending(problem.size());
  ending[problem.last_reader[0]] = live;
  const auto compress = [&] {
    cost.multiplications += live * live * (columns - pending + live / 3) / 2;
    columns = live;
    pending = 0;
  };
  for (Index index = 1; index < problem.size(); ++index) {
    const GraphNode& node = problem.nodes[index];
    const auto size = static_cast<double>(node.size());
    if (columns > live && 4 * live <= 5 * size) {
      compress();
    }
    for (const GraphTerm& term : node.terms) {
      cost.multiplications += (term.step.work() + size) * (columns - pending + 1);
    }
    pending = 0;
    double unstable = 0;
    double rows = size;
    for (Index unit = problem.first_unit[index]; unit < problem.first_unit[index + 1]; ++unit) {
      unstable += ranges.units[unit].stable() ? 0 : 1;
      rows -= magnitude(ranges.units[unit].slopes) == 0 ? 1 : 0;
    }
    cost.entries = std::max(cost.entries, (live + size) * columns);
    live += rows - ending[index];
    ending[problem.last_reader[index]] += rows;
    if (unstable > 0) {
      if (columns > live) {
        compress();
      }
      cost.multiplications += columns * columns * (unstable + live + columns / 3) / 2;
      columns += pending = unstable;
    }
  }
  const auto outputs = static_cast<double>(problem.outputs());
  const double side = problem.slices.output_norm() == Norm::linf ? 1 : std::min(outputs, columns);
  cost.multiplications += side * (outputs * columns / 2 + 2 * side * side);
  return cost;
}

EllipsoidCost folded_cost(const proof::GraphProblem& problem, const proof::Ranges& ranges,
                          Index inputs) {
  // What building the small graph costs, in multiplications.
  constexpr double kLeastFoldingWork = 1e6;
  const Index unstable =
      std::ranges::count_if(ranges.units, std::not_fn(&proof::UnitBounds::stable));
  const auto rows = static_cast<double>(unstable + problem.outputs());
  const auto columns = static_cast<double>(inputs);
  return {kLeastFoldingWork + (rows + kLanes) * pass_work(problem) +
              rows * rows * (columns / 2 + 3 * rows),
          rows * (rows + static_cast<double>(problem.inputs()))};
}

double proof_work(const proof::GraphProblem& problem, const proof::Ranges& ranges, Index inputs) {
  return std::min(ellipsoid_cost(problem, ranges, inputs).multiplications,
                  folded_cost(problem, ranges, inputs).multiplications);
}

bool should_fold(const proof::GraphProblem& problem, const proof::Ranges& ranges,
                 proof::SliceRange slices, double value) {
  // The rounding of a fold is a share of the triangle bound, which must stay far under any gap.
  constexpr double kMostTriangleExcess = 1e5;
  const Index inputs = problem.slices.inputs(slices).groups();
  const EllipsoidCost whole = ellipsoid_cost(problem, ranges, inputs);
  return !affords_ellipsoids(problem, whole, proof::kUnproved) ||
         (folded_cost(problem, ranges, inputs).multiplications < whole.multiplications &&
          (!affords_ellipsoids(problem, whole) ||
           proof::triangle_bound(problem, ranges, slices, 1) < kMostTriangleExcess * value));
}

bool affords_ellipsoids(const proof::GraphProblem& problem, const EllipsoidCost& cost,
                        double seconds) {
  constexpr double kAffordableWorkPerSecond = 4e9;
  constexpr double kAffordableWork = 8e10;
  constexpr double kAffordablePasses = 4000;
  constexpr double kAffordableEntries = 0x1p26;
  double weights = 0;
  for (const GraphNode& node : problem.nodes) {
    for (const auto& [source, step] : node.terms) {
      weights += step.kind() == LinearOperator::Kind::dense ? step.work() : 0;
    }
  }
  return cost.entries <= kAffordableEntries &&
         cost.multiplications <= std::max({kAffordableWork, kAffordablePasses * weights,
                                           kAffordableWorkPerSecond * seconds});
}

double node_work(const proof::GraphProblem& problem, const proof::Ranges& ranges) {
  constexpr double kPassesPerNode = 400;
  constexpr double kLeastNodeWork = 2e5;
  constexpr double kPassesPerTaylorBound = 60;
  if (BoxSplitter::suits(problem)) {
    return kLeastNodeWork / 4 + kPassesPerTaylorBound * pass_work(problem);
  }
  return kLeastNodeWork + kPassesPerNode * pass_work(problem) +
         proof_work(problem, ranges, problem.inputs());
}

}  // namespace kinkbound
