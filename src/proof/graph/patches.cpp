#include "proof/graph/patches.hpp"

#include "proof/graph/maxima.hpp"
#include "proof/graph/patch_walk.hpp"

namespace kinkbound::proof {
namespace {

/// How far along Hilbert's curve one of a convolution's outputs lies.
std::uint64_t place_in_image(const LinearOperator& step, Index entry) {
  constexpr std::uint64_t kSide = std::uint64_t{1} << 24;
  const auto [height, width] = image_sides(step);
  std::uint64_t y = entry / width % height * kSide / larger(height, width);
  std::uint64_t x = entry % width * kSide / larger(height, width);
  std::uint64_t place = 0;
  for (std::uint64_t half = kSide / 2; half > 0; half /= 2) {
    const bool right = (x & half) != 0;
    const bool low = (y & half) != 0;
    place = 4 * place + ((right ? 3U : 0U) ^ (low ? 1U : 0U));
    if (!low) {
      const std::uint64_t flip = right ? kSide - 1 : 0;
      x = std::exchange(y, x ^ flip) ^ flip;
    }
  }
  return place;
}

/// The same for any entry, by the convolution that it comes from.
std::uint64_t place_on_a_curve(const GraphProblem& problem, Index index, Index entry) {
  while (!problem.nodes[index].terms.empty()) {
    const std::vector<GraphTerm>& terms = problem.nodes[index].terms;
    const auto term = std::ranges::find(
        terms, true, [](const GraphTerm& other) { return other.step.is_convolution(); });
    if (term != terms.end()) {
      return place_in_image(term->step, entry);
    }
    const Index reader = std::exchange(index, 0);
    const Index row = entry;
    for (const GraphTerm& other : problem.nodes[reader].terms) {
      if (index == 0 && other.step.kind() != LinearOperator::Kind::dense) {
        other.step.for_each_in_row(row, [&](Index column, double /*weight*/) {
          index = other.source;
          entry = column;
        });
      }
    }
  }
  return entry;
}

/// `takes(node, count)` says if patches serve so many unstable entries. `choose(task)` gives a
/// node's depth.
template <typename Takes, typename Choose>
Ranges ranges_by_patches(const GraphProblem& problem, double safety_factor, bool of_maxima,
                         const Takes& takes, const Choose& choose) {
  const std::vector<int> levels = unit_levels(problem);
  const InputRegion region(problem.domain, problem.inputs());
  MaximumIntervals maxima(problem, of_maxima ? max_rounds(problem.nodes) : std::vector<MaxRound>());
  const auto narrow_node = [&](Index index, std::span<const Index> unstable,
                               std::span<const Interval> values, Ranges& ranges) {
    maxima.narrow(index, values, ranges);
    if (unstable.empty() || !takes(index, std::ssize(unstable))) {
      return false;
    }
    std::vector<std::pair<std::uint64_t, Index>> order;
    for (const Index j : unstable) {
      order.emplace_back(place_on_a_curve(problem, index, j), j);
    }
    std::ranges::sort(order);
    std::vector<Index> entries(order.size());
    std::ranges::transform(order, entries.begin(), [](const auto& pair) { return pair.second; });
    const PatchTask task{problem, safety_factor, levels, index, entries, values, ranges, region};
    const int depth = choose(task);
    if (depth >= 0) {
      narrow_by_patches(task, depth);
    }
    return depth >= 0;
  };
  Ranges ranges;
  RangeFinder(problem, safety_factor).tighten(ranges, region, {}, narrow_node);
  return ranges;
}

}  // namespace

std::vector<int> unit_levels(const GraphProblem& problem) {
  std::vector<int> levels;
  for (const GraphNode& node : problem.nodes) {
    int level = 0;
    for (const GraphTerm& term : node.terms) {
      level = larger(level, levels[term.source]);
    }
    levels.push_back(level + (node.has_units() ? 1 : 0));
  }
  return levels;
}

Ranges root_ranges(const GraphProblem& problem, double safety_factor,
                   const Preparation& preparation) {
  const std::vector<std::int16_t>& depths = preparation.patch_depths;
  return ranges_by_patches(
      problem, safety_factor, preparation.simplified,
      [&](Index index, Index /*units*/) {
        return index < std::ssize(depths) && depths[index] >= 0;
      },
      [&](const PatchTask& task) { return depths[task.top]; });
}

// A node may take a few times its even share of the work that is left, since all later ranges gain
// from its own.
Ranges root_ranges_within(const GraphProblem& problem, double safety_factor, double work,
                          Preparation& preparation) {
  constexpr double kLeastWorkToSave = 2e9;
  constexpr double kSharesPerNode = 3;
  std::vector<std::int16_t>& depths = preparation.patch_depths;
  depths.clear();
  // What one column takes from each node to the input, if patches can serve the node.
  std::vector<double> column_work;
  double so_far = 0;
  bool convolves = false;
  for (const GraphNode& node : problem.nodes) {
    for (const GraphTerm& term : node.terms) {
      so_far += term.step.work() + kWorkPerPatchRow * static_cast<double>(node.size());
      convolves = convolves || term.step.is_convolution();
    }
    column_work.push_back(convolves ? so_far : 0);
  }
  // Intervals are exact for one step from a box.
  const auto takes = [&](Index index, Index units) {
    return 2 * static_cast<double>(units) * column_work[index] > kLeastWorkToSave &&
           (index > 1 || problem.domain.radius() > 0);
  };
  const auto choose = [&](const PatchTask& task) {
    const auto nodes_left = static_cast<double>(
        std::ranges::count_if(std::span(problem.nodes).subspan(task.top), &GraphNode::has_units));
    double share = work * smaller(kSharesPerNode / nodes_left, 1.0);
    const int depth = affordable_depth(task, share);
    if (depth >= 0) {
      work -= share;
      depths.resize(problem.size(), kNoPatches);
      depths[task.top] = static_cast<std::int16_t>(depth);
    }
    return depth;
  };
  return ranges_by_patches(problem, safety_factor, preparation.simplified, takes, choose);
}

}  // namespace kinkbound::proof
