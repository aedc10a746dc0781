// A secant's slope is the mean of the derivative along it. So it is monotone for as long as the
// derivative is, and on any one linear piece. Elsewhere, it is a mean of its value at the last knot
// and of the derivative since then.
#include "proof/values/secants.hpp"

#include "proof/arithmetic/rounding.hpp"
#include "proof/graph/unit_bounds.hpp"

namespace kinkbound::proof {
namespace {

constexpr int kKnotsPastATurn = 6;
/// Pays for the roundings of a mean, and for turns that are known only to 1e-12.
constexpr double kSecantRoom = 1e-14;

class SecantWalk {
 public:
  SecantWalk(const Activation& activation, Interval anchor)
      : activation_(activation),
        anchor_(anchor),
        values_(value_range(activation, anchor)),
        turns_(activation.is_piecewise_linear() ? activation.breakpoints()
                                                : slope_turns(activation)),
        slopes_(inner_slopes(activation, anchor)) {}

  /// Takes in the secants to all points from the anchor to `end`.
  void walk_to(double end) {
    const double start = end > anchor_.high ? anchor_.high : anchor_.low;
    const Interval way{smaller(start, end), larger(start, end)};
    std::vector<double> knots{end};
    bool monotone = true;
    for (const double turn : turns_) {
      monotone = monotone && (turn < anchor_.low || turn > anchor_.high);
      if (strictly_inside(turn, way)) {
        knots.push_back(turn);
      }
    }
    std::ranges::sort(knots, {}, [&](double knot) { return end > start ? knot : -knot; });
    if (activation_.is_piecewise_linear()) {
      include(inner_slopes(activation_, hull(anchor_, {knots[0], knots[0]})));
      for (const double knot : knots) {
        include(secant_to(knot));
      }
    } else if (monotone) {
      include(secant_to(knots[0]));
      step_on(knots[0], end);
    } else {
      const double first = std::clamp(start + (end - start) / kKnotsPastATurn, way.low, way.high);
      include(inner_slopes(activation_, hull(anchor_, {first, first})));
      step_on(first, end);
    }
  }

  [[nodiscard]] Interval slopes() const { return slopes_; }

 private:
  void include(Interval more) { slopes_ = hull(slopes_, more); }

  /// The least and the greatest distance from the anchor.
  [[nodiscard]] Interval distances(double knot) const {
    const double one = std::abs(knot - anchor_.low);
    const double other = std::abs(knot - anchor_.high);
    return {larger(below(smaller(one, other)), 0.0), above(larger(one, other))};
  }

  [[nodiscard]] Interval secant_to(double knot) const {
    const Interval value = value_range(activation_, {knot, knot});
    const Interval rise =
        knot > anchor_.low
            ? Interval{below(value.low - values_.high), above(value.high - values_.low)}
            : Interval{below(values_.low - value.high), above(values_.high - value.low)};
    const Interval run = distances(knot);
    const auto highest = [&](double top) { return above(top / (top > 0 ? run.low : run.high)); };
    return intersection({-highest(-rise.low), highest(rise.high)},
                        inner_slopes(activation_, hull(anchor_, {knot, knot})));
  }

  void step_on(double first, double end) {
    const Interval way{smaller(first, end), larger(first, end)};
    double from = first;
    for (int step = 1; from != end; ++step) {
      const double next = first + (end - first) * step / kKnotsPastATurn;
      const double to = step == kKnotsPastATurn ? end : std::clamp(next, way.low, way.high);
      const Interval known = secant_to(from);
      const Interval since = inner_slopes(activation_, {smaller(from, to), larger(from, to)});
      const double kept = larger(below(distances(from).low / distances(to).high), 0.0);
      include(known);
      include(
          {kept * known.low + (1 - kept) * since.low, kept * known.high + (1 - kept) * since.high});
      from = to;
    }
  }

  const Activation& activation_;
  Interval anchor_;
  Interval values_;
  std::vector<double> turns_;
  Interval slopes_;
};

}  // namespace

Interval secant_slopes(const Activation& activation, Interval anchor, Interval range) {
  const Interval all = inner_slopes(activation, range);
  anchor = intersection(anchor, range);
  if (all.low == all.high || !std::isfinite(range.high - range.low) || anchor.low > anchor.high) {
    return all;
  }
  SecantWalk walk(activation, anchor);
  if (range.low < anchor.low) {
    walk.walk_to(range.low);
  }
  if (range.high > anchor.high) {
    walk.walk_to(range.high);
  }
  const double room = kSecantRoom * larger(magnitude(all), 1.0);
  return intersection(all, {walk.slopes().low - room, walk.slopes().high + room});
}

}  // namespace kinkbound::proof
