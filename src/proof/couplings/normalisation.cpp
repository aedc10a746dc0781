// z = u / s, with s = sqrt(|u|^2 + epsilon), has the Jacobian (I - z z') / s. The length |u| has
// the gradient z, with an epsilon of 0. Both rest on how short u can be, and how far z can turn.
#include <numbers>

#include "proof/couplings/rules.hpp"

namespace kinkbound::proof {
namespace {

/// Under this turn, the near form of the tangent is as a rule the better.
constexpr double kSmallTurn = 0.25;
/// Directions are improved only where the first leaves more than this share of the length open.
constexpr double kLooseLength = 0.02;

/// What is proved of one run of entries.
struct RunFacts {
  Ball ball;
  /// Of u on the region, and at the ball's center.
  Interval length;
  Interval center_length;
  /// At most the length of any point between the center and u.
  double least_between;
};

Interval length_of(const Vector& vector) {
  Interval squares(0);
  for (const double entry : vector) {
    squares = squares + square(Interval(entry));
  }
  return sqrt(squares);
}

Interval inner_product(const Vector& left, const Vector& right) {
  Interval sum(0);
  for (Index k = 0; k < left.size(); ++k) {
    sum = sum + left[k] * Interval(right[k]);
  }
  return sum;
}

/// Contains <direction, u> for the run that starts at `first`.
Interval range_along(PreActivation& u, Index first, const Vector& direction) {
  SparseRows<double> rows;
  rows.reset(std::ssize(u.ranges()));
  for (const double sign : {-1, 1}) {
    for (Index k = 0; k < direction.size(); ++k) {
      rows.add(first + k, sign * direction[k]);
    }
    rows.end_row();
  }
  const std::vector<double> maxima = u.maxima(rows);
  return {-maxima[0], maxima[1]};
}

RunFacts facts_of_run(PreActivation& u, const Ball& whole, Index first, Index size) {
  const std::span<const Interval> ranges = u.ranges().subspan(first, size);
  Ball ball = ball_around(middles_of(ranges), ranges);
  if (whole.radius < ball.radius) {
    ball = ball_around(whole.center.segment(first, size), ranges);
    ball.radius = smaller(ball.radius, whole.radius);
  }
  const Interval center_length = length_of(ball.center);
  const Interval reach{-ball.radius, ball.radius};
  Interval squares(0);
  for (const Interval& range : ranges) {
    squares = squares + square(range);
  }
  // |u|^2 = |u - center|^2 + 2 <center, u> - |center|^2.
  const Interval along = range_along(u, first, ball.center);
  const Interval by_center = square(reach) + 2 * along - square(center_length);
  const double most = smaller(sqrt(at_least(intersection(squares, by_center), 0)).high,
                              (center_length + reach).high);
  double between = larger((center_length + reach).low, 0.0);
  double least = larger(sqrt(squares).low, between);
  // A half-space that holds u and the center holds all points between them.
  const auto keep_beyond = [&](const Vector& direction, Interval range) {
    const Interval scale = length_of(direction);
    least = larger(least, (range / scale).low);
    between = larger(between, (hull(range, inner_product(direction, ball.center)) / scale).low);
  };
  keep_beyond(ball.center, along);
  if (least < (1 - kLooseLength) * center_length.low || !(most < kUnproved)) {
    least = larger(least, u.affine_distance(first, size));
    if (const Vector better = u.better_direction(first, ball.center); better.size() == size) {
      keep_beyond(better, range_along(u, first, better));
    }
  }
  return {std::move(ball), {least, larger(least, most)}, center_length, between};
}

/// z is within `turn` of `direction`, throughout the region.
struct Turn {
  Vector direction;
  double turn;
};

/// |u - u0|^2 = (s - s0)^2 + s s0 |z - z0|^2, once sqrt(epsilon) is appended to u and u0.
Turn turn_of(const Ball& ball, Interval divisor, Interval center_divisor) {
  const double turn = (Interval(ball.radius) / sqrt(divisor * center_divisor)).high;
  if (!(turn < 1)) {
    return {Vector::Zero(ball.center.size()), 1};
  }
  const double factor = 1 / rough(center_divisor);
  const double error = magnitude(factor * center_divisor - Interval(1)) + chain_error(0);
  return {factor * ball.center, above(turn + 2 * error)};
}

/// One <z, du> for each run, where z is within `turns` of `directions`.
std::vector<GraphTerm> along_directions(TangentBuilder& builder, Index du, const Vector& directions,
                                        std::span<const Interval> turns, Index rows) {
  const Index size = directions.size();
  const Index group = size / std::ssize(turns);
  const Index stray = builder.tied_units({{du, LinearOperator::identity(size)}}, turns, group);
  return {{du, sums_of_runs(directions, group, rows)},
          {stray, sums_of_runs(firsts_of_runs(size, group), group, rows)}};
}

/// du - z <z, du>, one z at a time.
std::vector<GraphTerm> across_directions(TangentBuilder& builder, Index du,
                                         const Vector& directions,
                                         std::span<const Interval> turns) {
  const Index size = directions.size();
  const Index runs = std::ssize(turns);
  const Index group = size / runs;
  const Index along = builder.sum(along_directions(builder, du, directions, turns, runs), runs);
  const Index stray = builder.tied_units(
      {{along, spread_over_runs(firsts_of_runs(size, group), group)}}, turns, group);
  return {{du, LinearOperator::identity(size)},
          {along, spread_over_runs(-directions, group)},
          {stray, LinearOperator::identity(size)}};
}

/// Of the tangent plane, the plane through 0 and the level one, takes what promises least spread.
void set_normalised_plane(Plane& plane, Index run, const RunFacts& facts, const Turn& turn,
                          Interval divisor, Interval center_divisor, double least_divisor_between) {
  // A row keeps what the entries share, so its own spread counts for less than a ball's.
  constexpr double kWorthOfARow = 0.5;
  const Index size = turn.direction.size();
  const Interval reach(facts.ball.radius);
  // The second derivative is at most 2 / (sqrt(3) s^2).
  const double bent =
      (square(reach / Interval(least_divisor_between)) * Interval(above(std::numbers::inv_sqrt3)))
          .high;
  const double gain = 2 / (divisor.low + divisor.high);
  const double loose =
      gain > 0 && gain < kUnproved ? magnitude(Interval(1) - gain * divisor) : kUnproved;
  const double center_gain = 1 / rough(center_divisor);
  const double of_tangent =
      turn.turn < 1 ? bent + kWorthOfARow * center_gain * reach.high : kUnproved;
  const double of_ray = loose + kWorthOfARow * gain * reach.high;
  const bool tangent = of_tangent < turn.turn && !(of_ray < of_tangent);
  const bool ray = !tangent && of_ray < turn.turn;
  plane.set_ball(run, tangent ? bent : ray ? loose : turn.turn);
  if (tangent) {
    plane.collect(run, turn.direction);
  }
  for (Index k = 0; k < size; ++k) {
    const Index entry = run * size + k;
    const auto column = static_cast<std::int32_t>(entry);
    const Interval center(facts.ball.center[k]);
    if (tangent) {
      plane.set_row(entry, {{{column, center_gain}}, -center_gain * turn.direction[k]},
                    center / center_divisor, Interval(0));
    } else if (ray) {
      plane.set_row(entry, {{{column, gain}}}, gain * center, Interval(0));
    } else {
      plane.set_level_row(entry, Interval(turn.direction[k]));
    }
  }
}

}  // namespace

CouplingBounds coupling_bounds(const Normalisation& rule, PreActivation& u) {
  const Index size = std::ssize(u.ranges());
  const Index group = rule.group;
  CouplingBounds bounds(size, group);
  bounds.center.resize(size);
  const Ball whole = u.ball();
  Vector directions(size);
  std::vector<Interval> turns;
  std::vector<Interval> gains;
  for (Index first = 0; first < size; first += group) {
    const RunFacts facts = facts_of_run(u, whole, first, group);
    const auto divisor_of = [&](Interval length) {
      return rule.clamped ? at_least(length, rule.epsilon)
                          : sqrt(square(length) + Interval(rule.epsilon));
    };
    const Interval divisor = divisor_of(facts.length);
    const Interval center_divisor = divisor_of(facts.center_length);
    // Under the clamp the Jacobian is I / epsilon, which only the wide form covers. And the plane
    // takes its rows for exact only if their rounding is far under what it allows for.
    const bool turns_smoothly =
        (!rule.clamped || facts.least_between > rule.epsilon) &&
        center_divisor.high < center_divisor.low * (1 + bounds.plane.tolerance());
    const Turn turn = turns_smoothly ? turn_of(facts.ball, divisor, center_divisor)
                                     : Turn{Vector::Zero(group), 1};
    bounds.center.segment(first, group) = facts.ball.center;
    bounds.may_vanish = bounds.may_vanish || facts.length.low == 0;
    directions.segment(first, group) = turn.direction;
    turns.emplace_back(-turn.turn, turn.turn);
    gains.push_back(inverse(divisor));
    for (Index k = 0; k < group; ++k) {
      const Interval near = intersection(around(turn.direction[k], turn.turn), {-1, 1});
      bounds.values[first + k] = intersection(near, u.ranges()[first + k] * gains.back());
    }
    set_normalised_plane(bounds.plane, first / group, facts, turn, divisor, center_divisor,
                         divisor_of(Interval(facts.least_between)).low);
  }
  if (!std::ranges::all_of(gains, is_bounded)) {
    return bounds;
  }
  const double widest = std::ranges::max_element(turns, {}, &Interval::high)->high;
  bounds.has_forms = widest < 1;
  bounds.add_tangent = [=](TangentBuilder& builder, Index du, Forms forms) {
    std::vector<Interval> slopes;
    if (forms == Forms::wide || widest >= (forms == Forms::near ? 1 : kSmallTurn)) {
      // The Jacobian is symmetric, with eigenvalues from 0 to 1 / s.
      for (const Interval& gain : gains) {
        slopes.emplace_back(0, gain.high);
      }
      return builder.tied_units({{du, LinearOperator::identity(size)}}, slopes, group);
    }
    for (const Interval& gain : gains) {
      slopes.insert(slopes.end(), group, gain);
    }
    return builder.units(across_directions(builder, du, directions, turns), slopes);
  };
  return bounds;
}

// |u| - <w, u> = |u| (|z - w|^2 + 1 - |w|^2) / 2 for the unit vector z along u, and any w.
CouplingBounds coupling_bounds(const Length& rule, PreActivation& u) {
  const Index size = std::ssize(u.ranges());
  const Index group = rule.group;
  CouplingBounds bounds(size, 1);
  bounds.center = Vector::Zero(size);
  for (Index j = 0; j < size; ++j) {
    bounds.plane.set_level_row(j, Interval(0));
  }
  const Ball whole = u.ball();
  Vector directions(size);
  std::vector<Interval> turns;
  for (Index run = 0; run < size / group; ++run) {
    const RunFacts facts = facts_of_run(u, whole, run * group, group);
    const auto [direction, turn] = turn_of(facts.ball, facts.length, facts.center_length);
    directions.segment(run * group, group) = direction;
    turns.emplace_back(-turn, turn);
    bounds.values[run] = facts.length;
    const Interval remainder =
        0.5 * facts.length * (square(turns.back()) + Interval(1) - square(length_of(direction)));
    Plane::Row row;
    for (Index k = 0; k < group; ++k) {
      row.direct.push_back({static_cast<std::int32_t>(run * group + k), direction[k]});
    }
    if (turn < 1 && is_worth_a_row(remainder, facts.length)) {
      bounds.plane.set_row(run, std::move(row), Interval(0), remainder);
    } else {
      bounds.plane.set_level_row(run, facts.length);
    }
  }
  bounds.add_tangent = [=](TangentBuilder& builder, Index du, Forms /*forms*/) {
    return builder.sum(along_directions(builder, du, directions, turns, size), size);
  };
  return bounds;
}

}  // namespace kinkbound::proof
