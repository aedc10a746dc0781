#include "proof/values/checker.hpp"

#include "proof/arithmetic/interval_arithmetic.hpp"

namespace kinkbound::proof {
namespace {

bool is_same_claim(const Claim& one, const Claim& other) {
  const auto tilt = [](const Tilt& each) { return std::tie(each.unit, each.slope, each.weight); };
  const auto pivot = [](const Multiplier& each) { return std::tie(each.constraint, each.weight); };
  return std::ranges::equal(one.tilts, other.tilts, {}, tilt, tilt) &&
         std::ranges::equal(one.multipliers, other.multipliers, {}, pivot, pivot);
}

}  // namespace

Interval stated_offsets(const Activation& activation, double slope, const UnitBounds& bounds) {
  if (activation.kind() != Activation::Kind::square) {
    return line_offsets(activation, slope, bounds.range);
  }
  const auto at = [&](double u) { return square(Interval(u)) - slope * Interval(u); };
  return {-above(slope * slope), hull(at(bounds.range.low), at(bounds.range.high)).high};
}

ValueChecker::ValueChecker(const ValueProblem& problem)
    : problem_(problem),
      box_(problem.region().domain(), problem.region().box()),
      entered_(box_),
      levels_(1, problem.ranges()),
      narrowings_seen_(problem.narrowings().size()),
      finder_(problem.joint(), problem.safety_factor()),
      substitution_(problem.joint(), problem.safety_factor()),
      slopes_(Vector::Zero(problem.joint().inputs())) {
  if (const std::optional<GraphProblem>& paired = problem.paired()) {
    pair_finder_.emplace(problem.graph(), *paired, problem.safety_factor());
  }
}

bool ValueChecker::allows(const Split& split) const {
  if (split.kind == Split::Kind::level) {
    return !problem_.graph().is_general() && split.index >= 0 &&
           split.index < problem_.joint().units() && std::isfinite(split.value);
  }
  return split.kind == Split::Kind::coordinate && entered_.allows_box_split(split);
}

void ValueChecker::enter(const Split& split, int side) {
  steps_.push_back({split, side});
  square_form_.reset();
  completed_.reset();
  if (split.kind == Split::Kind::coordinate) {
    entered_.enter_box(split, side);
  }
}

void ValueChecker::leave() {
  if (steps_.back().split.kind == Split::Kind::coordinate) {
    entered_.leave_box();
    if (followed_ == steps_.size()) {
      box_.leave_box();
    }
  }
  steps_.pop_back();
  square_form_.reset();
  completed_.reset();
  followed_ = smaller(followed_, steps_.size());
}

void ValueChecker::tighten(Ranges& ranges, const Step& step) {
  const auto& [split, side] = step;
  if (split.kind == Split::Kind::coordinate) {
    box_.enter_box(split, side);
    ranges.empty = ranges.empty || problem_.region().misses(box_.sides());
  } else if (!ranges.empty) {
    const GraphProblem& joint = problem_.joint();
    UnitBounds& unit = ranges.units[split.index];
    const Interval range = intersection(unit.range, kWholeLine.side_of(split.value, side));
    ranges.empty = range.low > range.high;
    unit = ranges.empty ? unit
                        : unit_bounds(joint.activation_of(split.index), range, joint.range_method);
  }
  if (!split.skips_ranges && !ranges.empty) {
    finder_.tighten(ranges, problem_.inputs_in(box_), {});
    if (pair_finder_ && !ranges.empty) {
      pair_finder_->tighten(ranges, box_);
    }
  }
}

Ranges& ValueChecker::current_ranges() {
  if (narrowings_seen_ != problem_.narrowings().size()) {
    narrowings_seen_ = problem_.narrowings().size();
    levels_[0] = problem_.ranges();
    plain_root_bounds_.clear();
    square_form_.reset();
    completed_.reset();
  }
  for (; followed_ < steps_.size(); ++followed_) {
    levels_.resize(larger(levels_.size(), followed_ + 2));
    levels_[followed_ + 1] = levels_[followed_];
    tighten(levels_[followed_ + 1], steps_[followed_]);
  }
  return levels_[followed_];
}

const Ranges& ValueChecker::ranges() { return current_ranges(); }

std::vector<Index> ValueChecker::cut_units() const {
  std::vector<Index> units;
  for (const Step& step : steps_) {
    if (step.split.kind == Split::Kind::level) {
      units.push_back(step.split.index);
    }
  }
  return units;
}

std::int64_t ValueChecker::path_bytes() const {
  const Ranges& root = levels_[0];
  return std::ssize(levels_) * (std::ssize(root.units) * Index{sizeof(UnitBounds)} +
                                root.absolute_sums.size() * Index{sizeof(double)});
}

double ValueChecker::apply(const Tilt& tilt, Ranges& ranges) {
  const GraphProblem& joint = problem_.joint();
  const auto [unit, slope, weight] = tilt;
  if (problem_.graph().is_general() || unit < 0 || unit >= joint.units() ||
      !std::isfinite(slope + weight)) {
    return kUnproved;
  }
  const std::vector<UnitPair>& pairs = problem_.graph().pairs();
  const auto pair = std::ranges::lower_bound(pairs, unit, {}, &UnitPair::probe);
  if (pair != pairs.end() && pair->probe == unit) {
    seeds_.insert(seeds_.end(),
                  {{unit, 0, -weight}, {pair->first, 0, slope}, {pair->second, 0, -slope}});
    return sector_gain(weight, slope, pair_slopes(joint, ranges, *pair, weight > 0 ? 1 : 0),
                       ranges.units[pair->delta].range);
  }
  UnitBounds& bounds = ranges.units[unit];
  if (slope != bounds.lower.slope || slope != bounds.upper.slope) {
    if (!std::isfinite(bounds.range.high - bounds.range.low)) {
      return kUnproved;
    }
    untilted_.emplace_back(unit, bounds);
    const Interval offsets = stated_offsets(joint.activation_of(unit), slope, bounds);
    bounds.lower = {slope, offsets.low};
    bounds.upper = {slope, offsets.high};
  }
  if (weight == 0) {
    return 0;
  }
  seeds_.push_back({unit, 0, weight});
  return above(-weight * (weight > 0 ? bounds.range.low : bounds.range.high));
}

double ValueChecker::largest_of(Index column, double on_box) {
  const View<double> slopes = substitution_.slopes();
  slopes_ = Eigen::Map<const Vector, 0, Eigen::InnerStride<>>(slopes.data + column, slopes.rows,
                                                              Eigen::InnerStride<>(slopes.stride));
  if (!problem_.region().is_round()) {
    return on_box;
  }
  const double gain = problem_.region().largest_gain(slopes_, box_.sides());
  const double rest = above(substitution_.bias(column) + substitution_.offset(column));
  return std::fmin(on_box, above(above(gain + rest) + substitution_.error(column)));
}

double ValueChecker::plain_root_bound(Index goal) {
  while (std::ssize(plain_root_bounds_) <= goal) {
    const Index first = std::ssize(plain_root_bounds_);
    const Index count = smaller(problem_.graph().goals() - first, substitution_.most_columns());
    seeds_.clear();
    for (Index each = first; each < first + count; ++each) {
      seeds_.push_back({problem_.graph().unit_of(each), each - first, ValueGraph::sign_of(each)});
    }
    substitution_.run(levels_[0], seeds_, count);
    const std::vector<double>& maxima = substitution_.maxima(box_);
    for (Index column = 0; column < count; ++column) {
      plain_root_bounds_.push_back(largest_of(column, maxima[column]));
    }
  }
  return plain_root_bounds_[goal];
}

double ValueChecker::bound_by_lines(Index goal, const Claim& claim, Ranges& ranges) {
  seeds_.assign(1, {problem_.graph().unit_of(goal), 0, ValueGraph::sign_of(goal)});
  double constant = 0;
  for (const Tilt& tilt : claim.tilts) {
    constant = above(constant + apply(tilt, ranges));
  }
  std::ranges::sort(seeds_, {}, &Seed::unit);
  substitution_.run(ranges, seeds_, 1);
  for (; !untilted_.empty(); untilted_.pop_back()) {
    ranges.units[untilted_.back().first] = untilted_.back().second;
  }
  return above(largest_of(0, substitution_.maxima(box_)[0]) + constant);
}

const SquareForm* ValueChecker::square_form() {
  const Ranges& ranges = current_ranges();
  if (!square_form_ && !problem_.graph().is_general()) {
    square_form_ = SquareForm::make(problem_, ranges, box());
  }
  return square_form_ ? &*square_form_ : nullptr;
}

double ValueChecker::complete_squares(Index goal, Pivots& pivots, Claim& claim) {
  const double bound = bound_by_squares(problem_, *square_form(), goal, pivots, claim);
  completed_ = {goal, claim, bound};
  return bound;
}

double ValueChecker::proved_bound(size_t tree, const Claim& claim) {
  Ranges& ranges = current_ranges();
  if (claim.kind != Claim::Kind::tilts || ranges.empty) {
    return ranges.empty ? -kUnproved : kUnproved;
  }
  const auto goal = static_cast<Index>(tree);
  double bound = 0;
  if (claim.multipliers.empty()) {
    bound = steps_.empty() && claim.tilts.empty() ? plain_root_bound(goal)
                                                  : bound_by_lines(goal, claim, ranges);
  } else if (completed_ && completed_->goal == goal && is_same_claim(completed_->claim, claim)) {
    bound = completed_->bound;
  } else {
    bound = bound_by_squares(problem_, ranges, box(), goal, claim);
  }
  const Interval& range = ranges.units[problem_.graph().unit_of(goal)].range;
  return smaller(bound, goal % 2 == 0 ? range.high : -range.low);
}

}  // namespace kinkbound::proof
