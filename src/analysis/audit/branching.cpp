#include "analysis/audit/branching.hpp"

#include "analysis/audit/attack.hpp"
#include "certify/values/search.hpp"
#include "kinkbound/error.hpp"

namespace kinkbound::auditing {
namespace {

constexpr int kHopelessLevel = 100;
/// The hardest rows get a level when the easiest have had this many more.
constexpr double kLevelsAhead = 5;
/// Rows whose places in the queue are this near take their turns together.
constexpr double kPlacesInAWave = 0.25;
/// A wave keeps the threads busy, and is worth the sorting of the queue.
constexpr Index kLeastTurnsPerThread = 4;
constexpr Index kMostWavesInAQueue = 32;

}  // namespace

// The share of the way from the linear bound on the lead down to its true maximum that a proof must
// go. Both are taken to rise evenly with the radius, the maximum to 0 at the attack's distance.
double RowBranching::difficulty(proof::RowRadius wanted) const {
  const auto [row, radius] = wanted;
  const Subject& subject = rows_.subject;
  const double margin =
      proof::least_margin_below(subject.outputs, row, subject.targets.row_classes[row], 0);
  const double room = margin * (1 - radius / rows_.distances[row]);
  const auto [missed, bound_there] = rows_.misses[row];
  const double bound = std::max((bound_there + margin) * (radius / missed) - margin, 0.0);
  return missed >= radius ? std::fmin(bound / (bound + room), 1) : 1;
}

bool RowBranching::search_row(proof::RowRadius wanted, int level, const Stage& stage) {
  const auto [row, radius] = wanted;
  std::vector<proof::OutputGap> leads;
  std::vector<Index> goals;
  const std::vector<Index> rivals = rows_.radii.open_rivals(wanted);
  for (const Index other : rivals) {
    goals.push_back(2 * std::ssize(leads));
    leads.push_back(rows_.radii.lead(row, other));
  }
  std::optional<proof::ValueRegion> region;
  try {
    region.emplace(rows_.neighbourhood, &rows_.subject.data.inputs(row, 0), radius);
  } catch (const InputError&) {
    return false;  // The neighbourhood is too large or too small to be a domain.
  }
  const ValueTarget target = [&](const Vector& found) {
    Vector bounds = Vector::Constant(found.size(), HUGE_VAL);
    if (Vector(found(goals)).maxCoeff() <= 0) {
      bounds(goals).setConstant(-proof::kUnderflow);
    }
    return bounds;
  };
  const std::function<bool()> stop = [&] { return stage.over(); };
  const proof::ValueGraph graph(proof::gaps_graph(rows_.subject.graph, leads), region->is_round());
  ValueSearch search(graph, *region, target, false, stop);
  search.begin(goals, level == 1, 1, Random(rows_.subject.options.seed + level, row));
  ValueSearch::Effort effort = ValueSearch::effort_at(level);
  effort.all_or_nothing = true;
  effort.squares = true;
  const Status status = search.narrow(effort, stop);
  for (const Index goal : goals) {
    rows_.radii.add_lead(row, rivals[goal / 2], radius, search.upper(goal));
    if (search.found(goal) > 0) {
      rows_.distances[row] = std::min(
          rows_.distances[row],
          attack_distance_from(rows_.subject.graph, rows_.neighbourhood, rows_.subject.data.inputs,
                               {row, leads[goal / 2]}, search.input(goal)));
    }
  }
  return status == Status::quick || status == Status::time_limit;
}

void RowBranching::run(std::span<const double> grid, const Stage& stage) {
  const auto next = [&](Index row) {
    const auto above = std::ranges::upper_bound(grid, rows_.radii.radius(row));
    const double radius = above != grid.end() && rows_.is_open(row, *above) ? *above : 0;
    if (turns_[row].radius != radius) {
      turns_[row] = {radius};
    }
    return turns_[row].level < kHopelessLevel ? radius : 0;
  };
  std::vector<double> places(turns_.size());
  const auto place = [&](proof::RowRadius one) { return places[one.row]; };
  for (auto wave = rows_.wanted(next); !wave.empty() && !stage.over(); wave = rows_.wanted(next)) {
    for (const proof::RowRadius one : wave) {
      places[one.row] = turns_[one.row].level + kLevelsAhead * difficulty(one);
    }
    std::ranges::stable_sort(wave, {}, place);
    const Index least = std::max(kLeastTurnsPerThread * ThreadBudget::current(),
                                 std::ssize(wave) / kMostWavesInAQueue);
    const auto busy = wave.begin() + std::min(least, std::ssize(wave));
    const double last = place(wave[0]) + kPlacesInAWave;
    wave.erase(std::ranges::upper_bound(busy, wave.end(), last, {}, place), wave.end());
    stage.share_out(std::ssize(wave), [&](Index k, Index /*worker*/) {
      Turn& turn = turns_[wave[k].row];
      const bool hopeful = search_row(wave[k], turn.level, stage);
      if (!stage.over()) {
        turn.level = hopeful ? turn.level + 1 : kHopelessLevel;
      }
    });
  }
}

}  // namespace kinkbound::auditing
