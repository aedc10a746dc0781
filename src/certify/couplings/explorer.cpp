#include "certify/couplings/explorer.hpp"

#include "certify/dispensable_proof.hpp"
#include "certify/graph/box_splitter.hpp"
#include "certify/graph/cost.hpp"
#include "certify/splitting.hpp"

namespace kinkbound {
namespace {

constexpr int kDeepestGeneralDive = 200;
constexpr std::int64_t kLeavesPerOffer = 16;
constexpr double kLeafTolerance = 2e-4;
/// Under this share of the target, a Taylor bound's remainder leaves ellipsoids nothing to add.
constexpr double kRemainderWorthEllipsoids = 0.5;

/// Absolute weights, summed back from every node that bends, until they meet another such node.
Vector input_sensitivities(const proof::GraphProblem& problem) {
  std::vector<Vector> sums;
  for (const GraphNode& node : problem.nodes) {
    sums.emplace_back(Vector::Zero(node.size()));
  }
  for (Index index = problem.size() - 1; index > 0; --index) {
    const GraphNode& node = problem.nodes[index];
    if (node.has_units()) {
      sums[index].setConstant(1 / static_cast<double>(node.size()));
    }
    for (const auto& [source, step] : node.terms) {
      step.add_absolute_transposed(sums[source], sums[index]);
    }
  }
  return sums[0];
}

}  // namespace

GeneralLeaf::GeneralLeaf(proof::GeneralCursor& cursor, const std::function<bool()>& stop)
    : cursor_(cursor),
      region_(cursor.region()),
      problem_(region_.problem()),
      advisor_(problem_, stop),
      sensitivities_(input_sensitivities(problem_)) {}

bool GeneralLeaf::prove_empty() {
  claim_.reset(proof::Claim::Kind::empty);
  return cursor_.prove(claim_, 0);
}

bool GeneralLeaf::has_taylor_bounds() const {
  return region_.boxed() && proof::TaylorBound::applies_to(problem_);
}

bool GeneralLeaf::prove_by_taylor(double target, double threshold) {
  claim_.reset(proof::Claim::Kind::taylor);
  claim_.bound = target * (1 - 1e-9);
  return cursor_.prove(claim_, threshold);
}

bool GeneralLeaf::prove_by_tangents(const TangentAdvisor::Goal& goal, double threshold) {
  advisor_.aim_at(goal);
  cursor_.tangents().find(advisor_, claim_);
  return cursor_.prove(claim_, threshold);
}

std::optional<proof::Split> GeneralLeaf::split_of_slices() const {
  return halve_slices(region_, !region_.boxed() || !(findings().share > 0));
}

// Halving one of d sides takes about 1 / (2 d) off every unit's share. A cut takes all or half of
// one unit's, but only in a box of many inputs is that worth a region with no simple shape.
std::optional<proof::Split> GeneralLeaf::split_of_unit() const {
  const Index unit = findings().unit;
  const auto inputs = static_cast<double>(problem_.inputs());
  if (unit < 0 || (region_.boxed() &&
                   (problem_.inputs() <= kMostInputsToSplit || findings().share * inputs < 1))) {
    return std::nullopt;
  }
  return halve_slopes(problem_.activation_of(unit), static_cast<std::int32_t>(unit),
                      cursor_.tangents().ranges().units[unit]);
}

std::optional<proof::Split> GeneralLeaf::split_of_box(bool after_taylor) const {
  if (!region_.boxed()) {
    return std::nullopt;
  }
  Vector spans = sensitivities_;
  for (Index k = 0; k < spans.size(); ++k) {
    spans[k] *= region_.box()[k].high - region_.box()[k].low;
  }
  if (after_taylor && std::isnormal(cursor_.taylor().blame().sum())) {
    spans = cursor_.taylor().blame();
  }
  for (Index side = 0; spans.maxCoeff(&side) > 0; spans[side] = 0) {
    if (const std::optional<proof::Split> split = halve_side(region_, side)) {
      return split;
    }
  }
  return std::nullopt;
}

GeneralExplorer::GeneralExplorer(proof::GeneralCursor& cursor, Incumbent& incumbent,
                                 std::function<bool()> stop)
    : Dive(cursor, incumbent, std::move(stop)),
      leaf_(cursor, stop_),
      smooth_(!cursor.region().problem().has_kinked_units) {}

void GeneralExplorer::dive() { visit(open_->bound, 0); }

void GeneralExplorer::visit(double inherited, int level) {  // NOLINT(misc-no-recursion)
  const bool looks = has_nodes_left() && level < kDeepestGeneralDive && !stop_();
  const std::optional<proof::Split> split = looks ? examine(inherited) : std::nullopt;
  const double bound = std::min(inherited, cursor_.bound());
  if (split && can_split()) {
    branch(*split, [&] { visit(bound, level + 1); });
  } else if (looks && bound > threshold() && !stop_()) {
    stall(bound);
  } else {
    hand_back(bound);
  }
}

std::optional<proof::Split> GeneralExplorer::examine(double inherited) {
  ++expansion_->nodes;
  const bool taylor = leaf_.has_taylor_bounds();
  if (cursor_.bound() <= threshold() || leaf_.prove_empty() ||
      (taylor && leaf_.prove_by_taylor(target(), threshold()))) {
    return std::nullopt;
  }
  const proof::GraphRegion& region = cursor_.region();
  if (nodes_++ % kLeavesPerOffer == 0 && region.boxed()) {
    incumbent_.offer(box_center(region));
  }
  records_.resize(std::max<size_t>(records_.size(), cursor_.depth() + 1));
  ProbeRecord& record = records_[cursor_.depth()];
  // A kink leaves a remainder however small the box, so ellipsoids always get some turns.
  const bool near =
      taylor && smooth_ && cursor_.taylor().remainder() < kRemainderWorthEllipsoids * target();
  const bool tries = !taylor || (!near && record.worth_trying());
  if (tries) {
    // Where nodes are few, each keeps its bound, so that an unfinished pass gains too.
    const double useless = taylor ? threshold() : std::min(inherited, cursor_.bound());
    const DispensableProof scope(stop_);
    const bool proved =
        leaf_.prove_by_tangents({kLeafTolerance, threshold(), useless}, threshold());
    record.note(proved);
    if (proved) {
      return std::nullopt;
    }
  }
  std::optional<proof::Split> split;
  if (!taylor || region.problem().slices.by_signs()) {
    split = leaf_.split_of_slices();
  }
  split = split || !tries ? split : leaf_.split_of_unit();
  return split ? split : leaf_.split_of_box(taylor);
}

}  // namespace kinkbound
