// h = o tanh(y), with y = f c + i g, passes each of its five tangents on by one gain.
#include <array>

#include "model/rules/coupling.hpp"
#include "proof/couplings/rules.hpp"

namespace kinkbound::proof {
namespace {

constexpr Index kParts = 5;

/// At least (|y| + 1) / cosh(y)^2, whose greatest value is 1.1994.
constexpr double kForgetGain = 1.2;

std::array<Interval, kParts> lstm_gains(const std::array<Interval, kParts>& u) {
  static const Activation gate = Activation::named("sigmoid");
  static const Activation squash = Activation::named("tanh");
  const Interval input = sigmoid(u[0]);
  const Interval forget = sigmoid(u[1]);
  const Interval fresh = tanh(u[2]);
  const Interval output = sigmoid(u[3]);
  const Interval cell = forget * u[4] + input * fresh;
  const Interval through = output * slope_range(squash, cell);
  // The forget gate's gain has the factor f c, and |f c| <= |y| + 1 whatever c is.
  const double cap = (kForgetGain * output * (Interval(1) - forget)).high;
  return {through * slope_range(gate, u[0]) * fresh,
          intersection(through * slope_range(gate, u[1]) * u[4], {-cap, cap}),
          through * input * slope_range(squash, u[2]), slope_range(gate, u[3]) * tanh(cell),
          through * forget};
}

}  // namespace

CouplingBounds coupling_bounds(const LstmOutput& rule, PreActivation& u) {
  const std::span<const Interval> ranges = u.ranges();
  const Index size = std::ssize(ranges);
  const Index cells = size / kParts;
  CouplingBounds bounds(size, 1);
  bounds.center = middles_of(ranges);
  formulas::value(rule, ranges, std::span(bounds.values));
  std::vector<Interval> center(bounds.center.begin(), bounds.center.end());
  std::vector<Interval> at_center(size);
  formulas::value<Interval>(rule, center, at_center);
  std::vector<Interval> slopes(size);
  SparseRows<double> sums;
  sums.reset(size);
  for (Index j = 0; j < size; ++j) {
    bounds.plane.set_level_row(j, bounds.values[j]);
    if (j < cells) {
      const auto part = [&](Index k) { return ranges[k * cells + j]; };
      const auto gains = lstm_gains({part(0), part(1), part(2), part(3), part(4)});
      Plane::Row row;
      Interval remainder(0);
      for (Index k = 0; k < kParts; ++k) {
        const Index entry = k * cells + j;
        slopes[entry] = gains[k];
        sums.add(entry, 1);
        row.direct.push_back({static_cast<std::int32_t>(entry), rough(gains[k])});
        remainder = remainder + (is_bounded(part(k)) ? (gains[k] - Interval(rough(gains[k]))) *
                                                           (part(k) - center[entry])
                                                     : kWholeLine);
      }
      if (is_worth_a_row(remainder, bounds.values[j])) {
        bounds.plane.set_row(j, std::move(row), at_center[j], remainder);
      }
    }
    sums.end_row();
  }
  bounds.add_tangent = [size, slopes = std::move(slopes),
                        add = LinearOperator::sparse(std::move(sums))](TangentBuilder& builder,
                                                                       Index du, Forms /*forms*/) {
    return builder.sum({{builder.units({{du, LinearOperator::identity(size)}}, slopes), add}},
                       size);
  };
  return bounds;
}

}  // namespace kinkbound::proof
