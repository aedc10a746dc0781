#include "certify/graph/explorer.hpp"

#include "certify/dispensable_proof.hpp"
#include "certify/graph/cost.hpp"
#include "certify/splitting.hpp"

namespace kinkbound {
namespace {

constexpr size_t kDeepestDive = 400;
constexpr std::int64_t kMostBytesInADive = std::int64_t{1} << 28;
constexpr size_t kMostRankedSplits = 48;
/// A cell's inner point is tried as a witness if so few units are unstable, and now and then
/// besides.
constexpr size_t kFewSplits = 4;
constexpr std::int64_t kNodesPerOffer = 16;
constexpr double kMostRoundingWork = 3e8;
/// Of the target: under this a Taylor bound shows where the slope is.
constexpr double kSmallRemainder = 0.05;
/// Above this, the relaxation may do what many Taylor bounds would.
constexpr double kHopelessRemainder = 8;
constexpr double kDecidednessPenalty = 0.5;
/// Beside a true half-space: in a box, and where nothing bounds the units that feed the cut.
constexpr double kWorthOfALooseCut = 0.2;
constexpr double kWorthOfALooseOpenCut = 0.05;
constexpr Index kMostHalvingsOfASide = 9;
constexpr Index kMostInputsToHalveSmooth = 16;
/// A bound this small is all rounding, and no split lowers it.
constexpr double kVanishingBound = 1e-270;

}  // namespace

GraphExplorer::GraphExplorer(proof::GraphCursor& cursor, Incumbent& incumbent,
                             std::function<bool()> stop)
    : Dive(cursor, incumbent, std::move(stop)),
      problem_(cursor.region().problem()),
      region_(cursor.region()),
      low_rank_(LowRankSolver::make(problem_)),
      scale_(problem_.domain.kind() == Domain::Kind::all ? kink_scale(problem_) : 1),
      tester_(cursor, scale_, stop_),
      halving_(cursor, incumbent, stop_),
      points_(1) {
  if (BoxSplitter::suits(problem_)) {
    box_splitter_.emplace(region_, scale_);
  }
}

void GraphExplorer::dive() {
  points_[0] = *static_cast<const Iterate*>(open_->warm_start.get());
  visit(0, open_->bound);
}

void GraphExplorer::visit(size_t level, double inherited) {  // NOLINT(misc-no-recursion)
  int implied = 0;
  if (const std::optional<proof::Split> split = solve(level, implied, inherited)) {
    inherited = std::min(inherited, cursor_.bound());
    points_.resize(std::max(points_.size(), level + 2));
    branch(*split, [&] {
      if (!box_splitter_) {
        points_[level + 1] = points_[level];
      }
      visit(level + 1, inherited);
    });
  }
  ascend(implied);
}

std::optional<proof::Split> GraphExplorer::solve(size_t level, int& implied, double inherited) {
  while (has_nodes_left() && level < kDeepestDive &&
         (level == 0 || region_.path_bytes() < kMostBytesInADive) && !stop_()) {
    ++expansion_->nodes;
    ++nodes_;
    inherited = std::min(inherited, cursor_.bound());
    const Outcome outcome =
        box_splitter_ ? examine_smooth_box(inherited) : examine_cell(level, inherited);
    if (outcome.split && can_split()) {
      return outcome.split;
    }
    if (outcome.split || outcome.stalled) {
      give_up(box_splitter_ ? 0 : level, inherited);
      return std::nullopt;
    }
    implied += outcome.fixed;
    if (outcome.fixed == 0) {
      break;
    }
  }
  leave_open(level, inherited);
  return std::nullopt;
}

std::optional<GraphExplorer::Outcome> GraphExplorer::try_halving(double inherited) {
  const auto [proved, split] =
      halving_.advise(std::min(inherited, cursor_.bound()), threshold(), expansion_->nodes);
  return proved || split ? std::optional(Outcome{split}) : std::nullopt;
}

bool GraphExplorer::prove_by_taylor() {
  claim_.reset(proof::Claim::Kind::taylor);
  claim_.bound = target() * (1 - 1e-9);
  if (cursor_.prove(claim_, threshold())) {
    return true;
  }
  if (static_cast<std::int64_t>(nodes_) % kNodesPerOffer == 0 &&
      cursor_.bound() - 2 * cursor_.taylor().remainder() > target() &&
      cursor_.taylor().remainder() < kSmallRemainder * target()) {
    incumbent_.offer(box_center(region_));
  }
  return false;
}

GraphExplorer::Outcome GraphExplorer::examine_smooth_box(double inherited) {
  // A leaf of an earlier pass has had its bound.
  const bool known = cursor_.bound() < proof::kUnproved;
  const std::vector<proof::Multiplier> faces = faces_beyond_ball(region_);
  if (cursor_.bound() <= threshold() || (!faces.empty() && tester_.prove_empty(faces)) ||
      (!known && prove_by_taylor())) {
    return {};
  }
  // Once the remainder is small the relaxation has nothing to add.
  const bool only_iterations = region_.pivot() != problem_.inputs();
  iteration_records_.resize(std::max<size_t>(iteration_records_.size(), cursor_.depth() + 1));
  ProbeRecord& record = iteration_records_[cursor_.depth()];
  if (only_iterations ||
      (!known && !(cursor_.taylor().remainder() < kHopelessRemainder * target()) &&
       record.worth_trying())) {
    const bool proved = prove_by_iterations(0);
    record.note(proved);
    if (proved) {
      return {};
    }
  }
  if (std::optional<Outcome> outcome = try_halving(inherited)) {
    if (outcome->split) {
      outcome->split->skips_ranges = cursor_.depth() > 0;
    }
    return *outcome;
  }
  // A Taylor bound is the largest over the slices already, unless they are signs.
  std::optional<proof::Split> split =
      only_iterations || problem_.slices.by_signs() ? halve_slices(region_, true) : std::nullopt;
  split = split ? split : box_splitter_->split();
  if (split) {
    split->skips_ranges = cursor_.depth() > 0;
  }
  return {split, 0, !split};
}

GraphExplorer::Outcome GraphExplorer::examine_cell(size_t level, double inherited) {
  if (cursor_.bound() <= threshold() || (problem_.has_smooth_units && prove_by_taylor()) ||
      (cursor_.ranges().empty ? tester_.prove_empty({}) : prove_by_iterations(level))) {
    return {};
  }
  if (cursor_.bound() < kVanishingBound && value_ < kVanishingBound) {
    return {.stalled = true};
  }
  if (const std::optional<Outcome> outcome = try_halving(inherited)) {
    return *outcome;
  }
  if (const std::optional<proof::Split> split = halve_slices(region_, false)) {
    return {split};
  }
  rank_splits();
  offer_rounded_solution();
  Cell::Verdict verdict = Cell::Verdict::undecided;
  if (tester_.is_quick() || splits_.empty()) {
    tester_.find_walls(splits_);
    verdict = tester_.test(splits_.empty());
  }
  if (verdict == Cell::Verdict::empty) {
    return {};
  }
  const bool inhabited = verdict == Cell::Verdict::inhabited;
  if (inhabited && (splits_.size() <= kFewSplits || expansion_->nodes % kNodesPerOffer == 0)) {
    const double before = threshold();
    incumbent_.offer(tester_.inner_point());
    if (before < value_ && value_ < threshold() && prove_by_iterations(level)) {
      return {};
    }
  }
  std::optional<proof::Split> split = profitable_box_split();
  if (!split && inhabited && (!region_.cuts().empty() || problem_.domain.radius() > 0)) {
    if (const int fixed = tester_.fix_implied_sides(splits_); fixed > 0) {
      return {std::nullopt, fixed};
    }
  }
  split = split ? split : choose_split();
  split = split ? split : halve_slices(region_, true);
  return {split, 0, !split};
}

// The value only rises, so once it passes the threshold the node must be split. Until then a proof
// is tried whenever the value's gain is small beside the room that is left.
bool GraphExplorer::prove_by_iterations(size_t level) {
  constexpr int kLeastSteps = 3;
  constexpr int kMostSteps = 60;
  constexpr int kMostAttempts = 4;
  constexpr double kFirstPatience = 8;
  constexpr double kRoomShare = 0.6;
  constexpr double kSlackShare = 0.6;
  low_rank_->start(cursor_.ranges(), region_.slices(), points_[level]);
  const bool linear = low_rank_->unstable_units().empty();
  value_ = 0;
  double patience = kFirstPatience;
  int attempts = 0;
  bool proved = false;
  for (int step = 1; step <= kMostSteps && !proved && attempts < kMostAttempts; ++step) {
    const double before = value_;
    value_ = std::fmax(value_, low_rank_->step());
    const double room = threshold() - value_;
    if (linear || (room < 0 ? step >= kLeastSteps : (step % 8 == 0 && stop_()))) {
      break;
    }
    if (room > 0 && (value_ - before) * patience < room) {
      // A bound well under the threshold spares the leaf from the next pass.
      const double goal = std::max(target(), value_ + (attempts > 0 ? 1 : kRoomShare) * room);
      low_rank_->propose(claim_, std::min(kSlackShare * (goal / value_ - 1), 0.5));
      const DispensableProof scope(stop_);
      proved = cursor_.prove(claim_, threshold());
      patience *= 4;
      ++attempts;
    }
  }
  low_rank_->save(points_[level]);
  return proved || prove_without_iterating();
}

// For the cases in which the iterations' value is no guide.
bool GraphExplorer::prove_without_iterating() {
  constexpr double kSlackOfASum = 0.05;
  const bool linear = low_rank_->unstable_units().empty();
  const bool sum = is_sum(problem_, region_.slices());
  if (linear || sum) {
    // With no unstable unit the iterations find the signs at once, and the weights one step later.
    if (!sum) {
      low_rank_->step();
    }
    low_rank_->propose(claim_, sum ? kSlackOfASum : 0);
    if (cursor_.prove(claim_, threshold())) {
      return true;
    }
  }
  claim_.reset(proof::Claim::Kind::triangle);
  return !(value_ > threshold()) && cursor_.prove(claim_, threshold());
}

// A unit on which the iterations have not made up their mind lowers the bound on both sides of its
// cut.
void GraphExplorer::rank_splits() {
  const std::span<const std::int32_t> units = low_rank_->unstable_units();
  std::vector<std::pair<double, Index>> order;
  total_score_ = 0;
  for (Index i = 0; i < std::ssize(units); ++i) {
    const double score = std::fmax(low_rank_->score(i), 0);
    total_score_ += score;
    order.emplace_back(
        -score * std::fmax(1 - kDecidednessPenalty * std::abs(low_rank_->preference(i)), 0.01), i);
  }
  std::ranges::sort(order);
  splits_.clear();
  scores_.clear();
  // The first unstable node's units always count, since their cuts are true half-spaces.
  const Index beyond_first =
      units.empty() ? 0 : problem_.first_unit[problem_.node_of(units[0]) + 1];
  for (const auto& [negated_score, i] : order) {
    if (splits_.size() >= kMostRankedSplits * (units[i] < beyond_first ? 2 : 1)) {
      continue;
    }
    if (const auto split = halve_slopes(problem_.activation_of(units[i]), units[i],
                                        cursor_.ranges().units[units[i]])) {
      splits_.push_back(*split);
      scores_.push_back(-negated_score);
    }
  }
}

// Where the relaxation is tight, its solution is the pattern of the steepest cell.
void GraphExplorer::offer_rounded_solution() {
  constexpr double kRoundingsPerNodeWork = 0.01;
  constexpr double kLeastDecidedShare = 0.9;
  if (nodes_ < next_rounding_ || problem_.has_smooth_units || splits_.empty()) {
    return;
  }
  const std::span<const std::int32_t> units = low_rank_->unstable_units();
  std::vector<std::pair<double, proof::UnitCut>> ranked;
  double decided = 0;
  for (Index i = 0; i < std::ssize(units); ++i) {
    const Activation& activation = problem_.activation_of(units[i]);
    const proof::Interval range = cursor_.ranges().units[units[i]].range;
    const double level = *std::ranges::upper_bound(activation.breakpoints(), range.low);
    const bool rises = proof::inner_slopes(activation, {range.low, level}).low <
                       proof::inner_slopes(activation, {level, range.high}).high;
    const double weight = std::fmax(low_rank_->score(i) * std::abs(low_rank_->preference(i)), 0);
    ranked.push_back({-weight, {units[i], level, (low_rank_->preference(i) > 0) == rises ? 1 : 0}});
    decided += weight;
  }
  if (decided < kLeastDecidedShare * total_score_) {
    return;
  }
  std::ranges::stable_sort(ranked, {}, [](const auto& entry) { return entry.first; });
  std::vector<proof::UnitCut> wanted;
  std::ranges::transform(ranked, std::back_inserter(wanted),
                         [](const auto& entry) { return entry.second; });
  const auto walls = static_cast<double>(wanted.size() + region_.cuts().size());
  const auto inputs = static_cast<double>(problem_.inputs());
  // In a box, its faces join the active constraints.
  const double active = region_.boxed() && !tester_.is_rough() ? inputs : std::min(walls, inputs);
  const double work = 3 * active * active * inputs + walls * pass_work(problem_) / 8;
  next_rounding_ = nodes_ + std::max(std::sqrt(nodes_), work / kRoundingsPerNodeWork /
                                                            node_work(problem_, cursor_.ranges()));
  if (work < kMostRoundingWork) {
    if (const std::optional<Vector> point = tester_.realise(wanted)) {
      incumbent_.offer(*point);
    }
  }
}

// Where the cell is tested, a true half-space is worth more: it also fixes other units.
std::optional<proof::Split> GraphExplorer::choose_split() const {
  if (splits_.empty()) {
    return std::nullopt;
  }
  size_t best = 0;
  const auto worth = [&](size_t i) {
    const bool inexact = tester_.is_quick() && !tester_.walls().is_exact(static_cast<Index>(i));
    return (scores_[i] + 1e-12) *
           (inexact ? (region_.boxed() ? kWorthOfALooseCut : kWorthOfALooseOpenCut) : 1);
  };
  for (size_t i = 1; i < splits_.size(); ++i) {
    best = worth(i) > worth(best) ? i : best;
  }
  return splits_[best];
}

std::optional<proof::Split> GraphExplorer::profitable_box_split() const {
  const Index inputs = problem_.inputs();
  const bool curved = problem_.has_smooth_units;
  // Every smooth unit gains from a smaller box, so halving pays with more inputs, and sooner.
  const bool whole_box = curved && region_.boxed() && region_.cuts().empty();
  if (inputs > (whole_box ? kMostInputsToHalveSmooth : kMostInputsToSplit) || splits_.empty() ||
      (!curved && !region_.cuts().empty())) {
    return std::nullopt;
  }
  // Halving a box frees it of a share of its kinks that falls with the dimension, while a cut
  // through a unit removes one, and others only once there are more cuts than dimensions.
  const auto dimension = static_cast<double>(inputs);
  const bool smooth = !problem_.activation_of(splits_[0].index).is_piecewise_linear();
  const double least_share = whole_box ? 0.25 : (smooth ? 0.5 : dimension);
  if (total_score_ <= scores_[0] * dimension * least_share &&
      !(smooth && inputs <= kMostInputsToSplit && proof::TaylorBound::applies_to(problem_))) {
    return std::nullopt;
  }
  if (!region_.boxed()) {
    const proof::Split chart{.value = scale_, .kind = proof::Split::Kind::chart};
    return problem_.homogeneous && region_.allows(chart) ? std::optional(chart) : std::nullopt;
  }
  // No box, however small, is free of kinks that meet in a point.
  if (!smooth && cursor_.depth() > kMostHalvingsOfASide * inputs) {
    return std::nullopt;
  }
  Vector gains = Vector::Zero(inputs + 1);
  Vector spans(inputs + 1);
  const Walls& walls = tester_.walls();
  for (Index i = 0; i < std::ssize(splits_); ++i) {
    for (Index k = 0; k <= inputs; ++k) {
      const double pull = std::abs(walls.of_side(i, 0)[k]) + std::abs(walls.of_side(i, 1)[k]);
      spans[k] = pull * (region_.box()[k].high - region_.box()[k].low);
    }
    if (std::isnormal(spans.sum())) {
      gains += scores_[i] / spans.sum() * spans;
    }
  }
  Index coordinate = 0;
  gains.maxCoeff(&coordinate);
  return halve_side(region_, coordinate);
}

// No split is left. A cut whose pre-activation is constant may still show the region to be empty.
void GraphExplorer::give_up(size_t level, double inherited) {
  constexpr int kLastIterations = 20;
  low_rank_->start(cursor_.ranges(), region_.slices(), points_[level]);
  for (int step = 0; step < kLastIterations && !stop_(); ++step) {
    low_rank_->step();
  }
  low_rank_->propose(claim_, 1e-6);
  cursor_.prove(claim_, 0);
  for (Index cut = 0; cut < std::ssize(region_.cuts()) && cursor_.bound() > target(); ++cut) {
    tester_.prove_empty({{{static_cast<std::int32_t>(region_.face_count() + cut), 1}}});
  }
  stall(inherited);
}

void GraphExplorer::leave_open(size_t level, double inherited) {
  if (OpenNode* open = hand_back(inherited); open != nullptr && !box_splitter_) {
    open->warm_start = std::make_shared<const Iterate>(points_[level]);
    open->start_bytes = points_[level].bytes();
  }
}

}  // namespace kinkbound
