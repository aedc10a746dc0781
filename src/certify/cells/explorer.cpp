#include "certify/cells/explorer.hpp"

#include "certify/cells/witness_search.hpp"

namespace kinkbound {
namespace {

constexpr int kDeepestCellDive = 400;
/// An inner point is tried as a witness if so few kinks are open, and now and then besides.
constexpr Index kFewOpenKinks = 3;
constexpr std::int64_t kNodesPerProbe = 8;
/// What following one leaf down to a small cell costs.
constexpr double kNodesOfAScout = 12;
constexpr std::int64_t kLeavesPerScout = 64;
/// A bound this far over the estimate is easy to prove, and may spare a leaf the next passes.
constexpr double kEasySlack = 1.3;
constexpr double kSlackOfAnAffineCell = 1 + 1e-7;
/// A smaller gain is not worth the proof of a witness.
constexpr double kLeastGain = 1 + 1e-8;

/// As many multiplications as take the time of a node.
double work_of_a_cell(Index inputs, Index open_kinks, double pass_work) {
  const auto kinks = static_cast<double>(open_kinks);
  const double vertices = std::pow(2.4, static_cast<double>(inputs));
  return 1e4 + kinks * (600 + 12 * vertices) + pass_work * (40 + kinks / 8);
}

}  // namespace

CellExplorer::CellExplorer(proof::CellCursor& cursor, const proof::GraphProblem& problem,
                           Shared& shared, Incumbent& incumbent, std::function<bool()> stop)
    : Dive(cursor, incumbent, std::move(stop)),
      region_(cursor.region()),
      problem_(problem),
      shared_(shared) {
  claim_.reset(proof::Claim::Kind::cell);
}

void CellExplorer::dive() {
  visit(open_->bound, 0);
  shared_.work += std::exchange(work_, 0);
}

// NOLINTNEXTLINE(misc-no-recursion)
void CellExplorer::visit(double inherited, int level) {
  const bool goes_on = std::min(inherited, cursor_.bound()) > threshold() && has_nodes_left() &&
                       level < kDeepestCellDive && !stop_();
  if (!goes_on || bound_node()) {
    hand_back(inherited);
    return;
  }
  inherited = std::min(inherited, cursor_.bound());
  if (const std::optional<proof::CellRegion::Branch> chosen = choose_branch()) {
    branch(
        chosen->split, [&] { visit(inherited, level + 1); }, chosen->first_side);
  } else {
    give_up(inherited);
  }
}

bool CellExplorer::bound_node() {
  ++expansion_->nodes;
  const double value = region_.relax(threshold());
  const Index open = region_.open_kinks();
  const double work = work_of_a_cell(problem_.inputs(), open, region_.pass_work());
  work_ += work;
  if (value > incumbent_.lower() * kLeastGain &&
      (++nodes_ % kNodesPerProbe == 0 || open <= kFewOpenKinks) &&
      region_.find_inner_point(point_)) {
    try_point(open == 0 && value > target());
  }
  if (open == 0) {
    return (value * kSlackOfAnAffineCell < threshold() && prove(value * kSlackOfAnAffineCell)) ||
           prove(threshold());
  }
  const double easy = std::max(target(), value * kEasySlack);
  const bool proved =
      (easy < threshold() && prove(easy)) || (!(value > threshold()) && prove(threshold()));
  // A pass ends in large cells, whose centers say little.
  if (proved && value > target() && ++open_leaves_ % kLeavesPerScout == 1) {
    work_ += kNodesOfAScout * work;
    if (region_.find_steep_point(incumbent_.lower(), point_)) {
      try_point(false);
    }
  }
  return proved;
}

bool CellExplorer::prove(double bound) {
  claim_.bound = bound;
  return cursor_.prove(claim_, threshold());
}

void CellExplorer::try_point(bool surely) {
  region_.find_jacobian(point_, jacobian_);
  if (const double slope = estimate_jacobian_norm(jacobian_, problem_.slices, surely);
      slope > incumbent_.lower() * kLeastGain) {
    incumbent_.offer(point_);
  }
}

std::optional<proof::CellRegion::Branch> CellExplorer::choose_branch() {
  if (cursor_.depth() < std::ssize(shared_.orthants)) {
    return proof::CellRegion::Branch{shared_.orthants[cursor_.depth()], 0};
  }
  return can_split() ? region_.branch() : std::nullopt;
}

// No split is left, so the leaf gets the least bound that can be proved.
void CellExplorer::give_up(double inherited) {
  const double value = region_.relax(proof::kUnproved);
  for (double slack = 1e-10; value * (1 + slack) < std::min(inherited, cursor_.bound());
       slack *= 10) {
    prove(value * (1 + slack));
    if (value == 0) {
      break;
    }
  }
  stall(inherited);
}

}  // namespace kinkbound
