#include "certify/values/relaxation.hpp"

#include "base/narrow.hpp"
#include "certify/graph/cost.hpp"
#include "model/batch.hpp"

namespace kinkbound {
namespace {

constexpr Index kMostFoldedEntries = Index{1} << 23;
constexpr double kMostFoldingWork = 2e9;

}  // namespace

std::shared_ptr<const FoldedGoal> FoldedGoal::make(const proof::ValueProblem& problem,
                                                   proof::ValueChecker& checker, Index goal) {
  const proof::GraphProblem& joint = problem.joint();
  const proof::Ranges& ranges = checker.ranges();
  auto folded = std::make_shared<FoldedGoal>();
  for (Index k = 0; k < joint.inputs(); ++k) {
    if (checker.box()[k].low < checker.box()[k].high) {
      folded->inputs.push_back(k);
    }
  }
  std::vector<bool> cut(joint.units());
  for (const Index unit : checker.cut_units()) {
    cut[unit] = true;
  }
  Index count = std::ssize(folded->inputs);
  for (Index unit = 0; unit < joint.units(); ++unit) {
    const proof::UnitBounds& bounds = ranges.units[unit];
    if (!std::isfinite(bounds.range.high - bounds.range.low)) {
      return nullptr;
    }
    if (!bounds.stable() || cut[unit]) {
      folded->units.push_back({unit, &joint.activation_of(unit), bounds.stable() ? 0 : ++count});
    }
  }
  for (const proof::UnitPair& pair : problem.graph().pairs()) {
    if (!ranges.units[pair.first].stable() || !ranges.units[pair.second].stable()) {
      folded->pairs.push_back(&pair);
    }
  }
  if (count * joint.first_value.back() > kMostFoldedEntries ||
      static_cast<double>(count) * pass_work(joint) > kMostFoldingWork) {
    return nullptr;
  }
  folded->variable_count = count;
  folded->fold(problem, checker, goal);
  return folded;
}

void FoldedGoal::fold(const proof::ValueProblem& problem, proof::ValueChecker& checker,
                      Index goal) {
  const proof::GraphProblem& joint = problem.joint();
  const proof::Ranges& ranges = checker.ranges();
  // Each adds a multiple of a pre-activation to a row.
  std::vector<proof::Seed> shares{
      {problem.graph().unit_of(goal), 0, proof::ValueGraph::sign_of(goal)}};
  for (Index place = 0; place < std::ssize(units); ++place) {
    shares.push_back({units[place].unit, row_of_unit(place), 1});
  }
  for (Index place = 0; place < std::ssize(pairs); ++place) {
    const Index row = row_of_pair(place);
    const proof::UnitPair& pair = *pairs[place];
    shares.insert(shares.end(),
                  {{pair.first, row, 1}, {pair.second, row, -1}, {pair.probe, row + 1, 1}});
  }
  std::ranges::sort(shares, {}, &proof::Seed::unit);
  rows.setZero(row_of_pair(std::ssize(pairs)), padded(variable_count + 1));

  GraphBatch<double> batch(joint.nodes);
  batch.resize(rows.cols());
  batch[0].setZero();
  for (Index k = 0, column = 1; k < joint.inputs(); ++k) {
    const proof::Interval& side = checker.box()[k];
    batch[0](k, side.low < side.high ? column++ : 0) = side.low < side.high ? 1 : side.low;
  }
  auto share = shares.begin();
  auto watched = units.begin();
  for (Index index = 1; index < joint.size(); ++index) {
    batch.pull(index);
    Matrix& block = batch[index];
    block.col(0) += joint.nodes[index].bias;
    for (Index unit = joint.first_unit[index]; unit < joint.first_unit[index + 1]; ++unit) {
      auto row = block.row(unit - joint.first_unit[index]);
      for (; share != shares.end() && share->unit == unit; ++share) {
        rows.row(share->column) += share->weight * row;
      }
      const Index column = watched != units.end() && watched->unit == unit ? watched++->column : 0;
      const proof::Line& line = ranges.units[unit].lower;
      row *= column > 0 ? 0 : line.slope;
      row[column] += column > 0 ? 1 : line.offset;
    }
  }
}

// Beyond the unit's own slopes, the bound is reached at an end of its range.
void write_tilts(const FoldedGoal& folded, const RelaxedSolution& solution,
                 const proof::Ranges& ranges, proof::Claim& claim) {
  claim.reset(proof::Claim::Kind::tilts);
  for (size_t place = 0; place < folded.units.size(); ++place) {
    const auto unit = static_cast<std::int32_t>(folded.units[place].unit);
    const proof::UnitBounds& bounds = ranges.units[unit];
    const RelaxedSolution::Entry& entry = solution.units[place];
    const double wanted = entry.of_value == 0 ? HUGE_VAL : entry.of_sum / entry.of_value;
    const double slope = std::clamp(wanted, bounds.slopes.low, bounds.slopes.high);
    const double weight = slope == wanted ? 0 : entry.of_sum - entry.of_value * slope;
    if (!bounds.stable() || weight != 0) {
      claim.tilts.push_back({unit, slope, weight});
    }
  }
  for (size_t place = 0; place < solution.pairs.size(); ++place) {
    if (const RelaxedSolution::Entry& entry = solution.pairs[place];
        entry.of_value != 0 || entry.of_sum != 0) {
      claim.tilts.push_back(
          {static_cast<std::int32_t>(folded.pairs[place]->probe), entry.of_sum, entry.of_value});
    }
  }
}

std::array<SideLines, 2> side_lines(const Activation& activation, const proof::UnitBounds& bounds) {
  std::array<SideLines, 2> sides{SideLines{{bounds.lower}}, SideLines{{bounds.upper}}};
  if (bounds.stable()) {
    return sides;
  }
  if (proof::is_homogeneous(activation)) {
    const bool convex = activation.slopes().back() > activation.slopes().front();
    sides[convex ? 0 : 1] = {{{{bounds.slopes.low, 0}, {bounds.slopes.high, 0}}}, 2};
    return sides;
  }
  for (const double slope : {bounds.slopes.low, bounds.slopes.high}) {
    const proof::Interval offsets = proof::stated_offsets(activation, slope, bounds);
    sides[0].lines[sides[0].count++] = {slope, offsets.low};
    sides[1].lines[sides[1].count++] = {slope, offsets.high};
  }
  return sides;
}

}  // namespace kinkbound
