#include "certify/graph/explorer.hpp"

#include "certify/graph/batch.hpp"
#include "certify/graph/cost.hpp"
#include "certify/splitting.hpp"

namespace kinkbound {
namespace {

constexpr size_t kDeepestDive = 400;
constexpr std::int64_t kMostBytesInADive = std::int64_t{1} << 28;
constexpr size_t kMostRankedSplits = 48;
constexpr Index kFewSignLines = 64;
constexpr Index kMostInputsToSplit = 8;
/// With more inputs, cuts hardly ever leave a cell empty, and the test of that is slow.
constexpr Index kMostInputsToProbe = 32;

/// The cut that halves what is left of a unit's slopes.
std::optional<proof::Split> split_of_unit(const Activation& activation, std::int32_t unit,
                                          const proof::UnitBounds& bounds) {
  proof::Split split{.index = unit, .kind = proof::Split::Kind::level};
  if (!activation.is_piecewise_linear()) {
    split.value = bending_middle(bounds.range);
    const bool wide = bounds.slopes.high - bounds.slopes.low > kSmallestSplitShare;
    return wide && strictly_inside(split.value, bounds.range) ? std::optional(split) : std::nullopt;
  }
  const std::vector<double>& breakpoints = activation.breakpoints();
  const auto first = std::ranges::upper_bound(breakpoints, bounds.range.low);
  const auto last = std::ranges::lower_bound(breakpoints, bounds.range.high);
  split.value = first[(last - first - 1) / 2];
  return split;
}

Vector input_sensitivities(const proof::GraphProblem& problem) {
  if (problem.inputs() > proof::kMostTaylorInputs || problem.units() == 0) {
    return {};
  }
  GraphBatch<double> batch(problem.nodes);
  batch.resize(problem.inputs());
  batch[0].setIdentity();
  const Index first = problem.node_of(0);
  for (Index index = 1; index <= first; ++index) {
    batch.pull(index);
  }
  return batch[first].cwiseAbs().colwise().sum();
}

}  // namespace

GraphExplorer::GraphExplorer(proof::GraphCursor& cursor, Incumbent& incumbent,
                             std::function<bool()> stop)
    : cursor_(cursor),
      problem_(cursor.region().problem()),
      region_(cursor.region()),
      incumbent_(incumbent),
      stop_(std::move(stop)),
      sweeps_(Sweeps::make(problem_)),
      substitution_(problem_, 1),
      scale_(problem_.domain.kind() == Domain::Kind::all ? kink_scale(problem_) : 1),
      cell_(region_, scale_, stop_),
      has_taylor_(problem_.has_smooth_units && proof::TaylorBound::applies_to(problem_)),
      all_smooth_(std::ranges::all_of(problem_.nodes,
                                      [](const GraphNode& node) {
                                        return std::ranges::none_of(
                                            node.activations, &Activation::is_piecewise_linear);
                                      })),
      sensitivities_(input_sensitivities(problem_)),
      points_(1) {}

void GraphExplorer::expand(const OpenNode& open, const Assignment& assignment,
                           Expansion& expansion) {
  open_ = &open;
  assignment_ = assignment;
  assignment_.most_nodes += expansion.nodes;
  expansion_ = &expansion;
  cursor_.seek(0, open.node);
  points_[0] = *static_cast<const SweepPoint*>(open.warm_start.get());
  visit(0, open.bound);
}

void GraphExplorer::visit(size_t level, double inherited) {  // NOLINT(misc-no-recursion)
  int implied = 0;
  if (const std::optional<proof::Split> split = solve(level, implied, inherited)) {
    inherited = std::min(inherited, cursor_.bound());
    points_.resize(std::max(points_.size(), level + 2));
    cursor_.split(*split);
    for (const int side : {0, 1}) {
      cursor_.descend(side);
      points_[level + 1] = points_[level];
      visit(level + 1, inherited);
      cursor_.ascend(assignment_.settled);
    }
  }
  for (; implied > 0; --implied) {
    cursor_.ascend(assignment_.settled);
  }
}

std::optional<proof::Split> GraphExplorer::solve(size_t level, int& implied, double inherited) {
  while (expansion_->nodes < assignment_.most_nodes && level < kDeepestDive &&
         (level == 0 || region_.path_bytes() < kMostBytesInADive) && !stop_()) {
    ++expansion_->nodes;
    if (has_taylor_) {
      claim_.reset(proof::Claim::Kind::taylor);
      if (cursor_.bound() <= threshold() || cursor_.prove(claim_, threshold())) {
        break;
      }
      const double remainder = cursor_.taylor().remainder();
      if (cursor_.bound() - 4 * remainder > target()) {
        incumbent_.offer(box_center());
      }
      // Once the remainder is small the relaxation has nothing to add.
      if (all_smooth_ && remainder < TUNE("TAYLOR", 0.5) * target() &&
          region_.lines().size() == 1) {
        if (std::optional<proof::Split> split = split_for_taylor()) {
          return split;
        }
      }
    }
    if (cursor_.ranges().empty ? prove_empty({}) : prove_by_sweeps(level)) {
      break;
    }
    // Many signs are split last, since each gains little.
    const bool lines_wait = problem_.lines.by_signs() && region_.lines().size() > kFewSignLines &&
                            !sweeps_->unstable_units().empty() && !problem_.has_smooth_units;
    if (const proof::LineRange lines = region_.lines(); lines.size() > 1 && !lines_wait) {
      const auto middle = static_cast<std::int32_t>(lines.first + lines.size() / 2);
      return proof::Split{.index = middle, .kind = proof::Split::Kind::line};
    }
    rank_splits();
    const Cell::Verdict verdict = test_cell();
    if (verdict == Cell::Verdict::empty) {
      break;
    }
    inherited = std::min(inherited, cursor_.bound());
    std::optional<proof::Split> split = profitable_box_split();
    if (const int fixed = split || verdict != Cell::Verdict::inhabited ? 0 : fix_implied_sides();
        fixed > 0) {
      implied += fixed;
      continue;
    }
    split = split ? split : choose_split();
    if (split && cursor_.depth() + 1 < proof::kDeepestSplit) {
      return split;
    }
    give_up(inherited);
    return std::nullopt;
  }
  leave_open(level, inherited);
  return std::nullopt;
}

// The value only rises, so once it passes the threshold the node must be split. Until then a proof
// is tried whenever the value's gain is small beside the room that is left.
bool GraphExplorer::prove_by_sweeps(size_t level) {
  constexpr int kLeastSteps = 3;
  constexpr int kMostSteps = 60;
  constexpr int kMostAttempts = 4;
  sweeps_->start(cursor_.ranges(), region_.lines(), points_[level]);
  const bool linear = sweeps_->unstable_units().empty();
  const bool several = is_sum(problem_, region_.lines());
  const bool weighted =
      problem_.lines.input_norm() == Norm::linf || problem_.lines.output_norm() == Norm::l1;
  value_ = 0;
  double patience = TUNE("PATIENCE", 15);
  int attempts = 0;
  bool proved = false;
  for (int step = 1; step <= kMostSteps && !proved && attempts < kMostAttempts; ++step) {
    const double before = value_;
    value_ = std::fmax(value_, sweeps_->step());
    const double room = threshold() - value_;
    if (linear || (room < 0 ? step >= kLeastSteps : (step % 8 == 0 && stop_()))) {
      break;
    }
    if (room > 0 && (value_ - before) * patience < room) {
      // A bound well under the threshold spares the leaf from the next pass.
      const double goal =
          std::max(target(), value_ + (attempts > 0 ? 1 : TUNE("ROOM", 0.6)) * room);
      sweeps_->propose(claim_, std::min(TUNE("BSLACK", 0.6) * (goal / value_ - 1), 0.5));
      proved = cursor_.prove(claim_, threshold());
      patience *= 4;
      ++attempts;
    }
  }
  sweeps_->save(points_[level]);
  if (!proved && (several || (linear && !weighted))) {
    sweeps_->propose(claim_, several ? 0.05 : 0);
    proved = cursor_.prove(claim_, threshold());
  }
  if (!proved && linear && weighted) {
    // With no unstable unit the sweeps find the signs at once, and the scales one step later.
    sweeps_->step();
    sweeps_->propose(claim_, 0);
    proved = cursor_.prove(claim_, threshold());
  }
  if (!proved && !(value_ > threshold())) {
    claim_.reset(proof::Claim::Kind::triangle);
    proved = cursor_.prove(claim_, threshold());
  }
  return proved;
}

bool GraphExplorer::prove_empty(std::span<const proof::Multiplier> multipliers) {
  claim_.reset(proof::Claim::Kind::empty);
  claim_.multipliers.assign(multipliers.begin(), multipliers.end());
  return cursor_.prove(claim_, 0);
}

// A unit on which the sweeps have not made up their mind lowers the bound on both sides of its cut.
void GraphExplorer::rank_splits() {
  const std::span<const std::int32_t> units = sweeps_->unstable_units();
  std::vector<std::pair<double, Index>> order;
  total_score_ = 0;
  for (Index i = 0; i < std::ssize(units); ++i) {
    const double score = std::fmax(sweeps_->score(i), 0);
    total_score_ += score;
    order.emplace_back(
        -score * std::fmax(1 - TUNE("LEAN", 0.5) * std::abs(sweeps_->preference(i)), 0.01), i);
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
    if (const auto split = split_of_unit(problem_.activation_of(units[i]), units[i],
                                         cursor_.ranges().units[units[i]])) {
      splits_.push_back(*split);
      scores_.push_back(-negated_score);
    }
  }
}

// Returns `empty` only once that is proved.
Cell::Verdict GraphExplorer::test_cell() {
  constexpr int kMostRetries = 4;
  inner_points_.clear();
  const bool probing = problem_.inputs() <= kMostInputsToProbe;
  if (!probing && !splits_.empty()) {
    return Cell::Verdict::undecided;
  }
  walls_.compute(region_, cursor_.ranges(), splits_, substitution_);
  const auto first_cut = static_cast<std::int32_t>(region_.face_count());
  std::vector<std::int32_t> ignored;
  for (int attempt = 0; attempt < kMostRetries; ++attempt) {
    cell_.clear();
    for (std::int32_t cut = 0; cut < std::ssize(region_.cuts()); ++cut) {
      const double* wall = walls_.of_cut(cut);
      if (walls_.is_proper(wall)) {
        if (std::ranges::find(ignored, first_cut + cut) == ignored.end()) {
          cell_.add_wall(first_cut + cut, wall);
        }
      } else if (attempt == 0 && wall[problem_.inputs()] <= 0 &&
                 (wall[problem_.inputs()] < 0 || region_.cuts()[cut].side == 1) &&
                 prove_empty({{{first_cut + cut, 1}}})) {
        return Cell::Verdict::empty;
      }
    }
    const Cell::Verdict verdict = cell_.solve_afresh();
    if (verdict == Cell::Verdict::inhabited) {
      inner_points_.push_back(cell_.point());
      if (std::ssize(splits_) <= TUNE("OFFER", 4) || expansion_->nodes % 16 == 0) {
        incumbent_.offer(cell_.inner_point().value_or(inner_points_[0]));
      }
    }
    if (verdict != Cell::Verdict::empty || prove_empty(cell_.multipliers())) {
      return verdict;
    }
    if (cell_.multipliers().empty()) {
      break;
    }
    // Rounding may have made a wall of a constant, or closed a thin cell.
    ignored.push_back(
        std::ranges::max(cell_.multipliers(), {}, &proof::Multiplier::constraint).constraint);
  }
  return Cell::Verdict::undecided;
}

// A unit one of whose sides misses the cell loses slopes at no cost in nodes.
int GraphExplorer::fix_implied_sides() {
  if (region_.cuts().empty() && problem_.domain.radius() == 0) {
    return 0;
  }
  int fixed = 0;
  for (Index i = 0; i < std::ssize(splits_) && !stop_(); ++i) {
    for (const int side : {0, 1}) {
      const double* wall = walls_.of_side(i, side);
      const auto holds = [&](const Vector& point) { return walls_.at(wall, point) > 0; };
      if (!walls_.is_proper(wall) || std::ranges::any_of(inner_points_, holds)) {
        continue;
      }
      const Cell::Verdict verdict =
          cell_.probe_wall(region_.face_count() + std::ssize(region_.cuts()), wall);
      if (verdict == Cell::Verdict::inhabited) {
        inner_points_.push_back(cell_.probe_point());
      } else if (verdict == Cell::Verdict::empty) {
        claim_.reset(proof::Claim::Kind::empty);
        claim_.multipliers = cell_.multipliers();
        proof::Split split = splits_[i];
        split.skips_ranges = fixed > 0;
        if (cursor_.rule_out(split, side, claim_)) {
          ++fixed;
          break;
        }
      }
    }
  }
  return fixed;
}

// Where the cell is tested, a true half-space is worth more: it also fixes other units.
std::optional<proof::Split> GraphExplorer::choose_split() const {
  if (splits_.empty()) {
    return std::nullopt;
  }
  size_t best = 0;
  const auto worth = [&](size_t i) {
    const bool inexact = problem_.inputs() <= kMostInputsToProbe && !walls_.is_exact(i);
    return (scores_[i] + 1e-12) *
           (inexact ? (region_.boxed() ? TUNE("INEXACT", 0.2) : TUNE("INEXACTOPEN", 0.05)) : 1);
  };
  for (size_t i = 1; i < splits_.size(); ++i) {
    best = worth(i) > worth(best) ? i : best;
  }
  return splits_[best];
}

std::optional<proof::Split> GraphExplorer::profitable_box_split() const {
  const Index inputs = problem_.inputs();
  if (inputs > kMostInputsToSplit || splits_.empty() ||
      (!problem_.has_smooth_units && !region_.cuts().empty())) {
    return std::nullopt;
  }
  // Halving a box frees it of a share of its kinks that falls with the dimension, while a cut
  // through a unit removes one, and others only once there are more cuts than dimensions.
  const auto dimension = static_cast<double>(inputs);
  const bool smooth = !problem_.activation_of(splits_[0].index).is_piecewise_linear();
  if (total_score_ <= scores_[0] * dimension * (smooth ? 0.5 : dimension * TUNE("BOX", 1.0)) &&
      !(smooth && has_taylor_)) {
    return std::nullopt;
  }
  if (!region_.boxed()) {
    const proof::Split chart{.value = scale_, .kind = proof::Split::Kind::chart};
    return region_.allows(chart) ? std::optional(chart) : std::nullopt;
  }
  // No box, however small, is free of kinks that meet in a point.
  if (!smooth && cursor_.depth() > 3 * inputs + TUNE("BOXDEPTH", 6) * inputs) {
    return std::nullopt;
  }
  Vector gains = Vector::Zero(inputs + 1);
  Vector spans(inputs + 1);
  for (Index i = 0; i < std::ssize(splits_); ++i) {
    for (Index k = 0; k <= inputs; ++k) {
      const double pull = std::abs(walls_.of_side(i, 0)[k]) + std::abs(walls_.of_side(i, 1)[k]);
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

std::optional<proof::Split> GraphExplorer::split_for_taylor() const {
  Vector spans = sensitivities_;
  for (Index k = 0; k < spans.size(); ++k) {
    spans[k] *= region_.box()[k].high - region_.box()[k].low;
  }
  Index coordinate = 0;
  spans.maxCoeff(&coordinate);
  std::optional<proof::Split> split = halve_side(region_, coordinate);
  if (split) {
    split->skips_ranges = true;
  }
  return split;
}

Vector GraphExplorer::box_center() const {
  Vector center(problem_.inputs());
  for (Index k = 0; k < center.size(); ++k) {
    center[k] = (region_.box()[k].low + region_.box()[k].high) / 2;
  }
  return center;
}

// No split is left. A cut whose pre-activation is constant may still show the region to be empty.
void GraphExplorer::give_up(double inherited) {
  sweeps_->propose(claim_, 1e-6);
  cursor_.prove(claim_, 0);
  for (Index cut = 0; cut < std::ssize(region_.cuts()) && cursor_.bound() > target(); ++cut) {
    prove_empty({{{static_cast<std::int32_t>(region_.face_count() + cut), 1}}});
  }
  expansion_->stalled = std::max(expansion_->stalled, std::min(cursor_.bound(), inherited));
}

void GraphExplorer::leave_open(size_t level, double inherited) {
  const double bound = std::min(cursor_.bound(), inherited);
  if (bound > target()) {
    OpenNode open{bound, cursor_.node(), 0, open_->warm_start};
    if (!(has_taylor_ && all_smooth_)) {
      open.warm_start = std::make_shared<const SweepPoint>(points_[level]);
      open.start_bytes = points_[level].bytes();
    }
    expansion_->open.push_back(std::move(open));
  }
}

}  // namespace kinkbound
