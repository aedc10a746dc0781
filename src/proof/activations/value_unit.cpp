#include "proof/activations/value_unit.hpp"

#include <algorithm>
#include <optional>

#include "proof/arithmetic/rounding.hpp"
#include "proof/witness/enclose.hpp"

namespace kinkbound::proof {
namespace {

constexpr UnitLine kAnyValue{0, 0, kUnproved};

UnitLine checked_line(const UnitLine& line) {
  const bool finite =
      std::isfinite(line.value) && std::isfinite(line.slope) && std::isfinite(line.error);
  return finite ? line : kAnyValue;
}

}  // namespace

Interval unit_slopes(const Activation& activation, Interval z) {
  if (!activation.is_piecewise_linear()) {
    return slope_range(activation, z);
  }
  const std::vector<double>& breakpoints = activation.breakpoints();
  const auto first = std::ranges::lower_bound(breakpoints, z.low) - breakpoints.begin();
  const auto last = std::ranges::upper_bound(breakpoints, z.high) - breakpoints.begin();
  const auto [low, high] = std::minmax_element(activation.slopes().begin() + first,
                                               activation.slopes().begin() + last + 1);
  return {*low, *high};
}

UnitLine unit_value_at(const Activation& activation, double z) {
  if (!std::isfinite(z)) {
    return kAnyValue;
  }
  if (activation.is_piecewise_linear()) {
    const std::vector<double>& breakpoints = activation.breakpoints();
    const Interval slopes = unit_slopes(activation, {-kUnproved, z});
    const double travel = std::abs(z - (breakpoints.empty() ? 0 : breakpoints[0]));
    const double size =
        std::abs(activation.parameter()) + larger(-slopes.low, slopes.high) * travel;
    return checked_line(
        {activation(z), 0, chain_error(std::ssize(breakpoints) + 2) * size + kUnderflow});
  }
  const Network unit{Matrix::Ones(1, 1), Vector::Zero(1), Matrix::Ones(1, 1),
                     Vector::Zero(1),    Matrix(),        {activation}};
  const double value =
      round_down(enclose_outputs(unit, ExactPoint(Vector::Constant(1, z)), 64)[0].center);
  return checked_line({value, 0, chain_error(1) * std::abs(value) + 0x1p-63});
}

UnitLine unit_line(const Activation& activation, double center, double radius) {
  const Interval z{below(center - radius), above(center + radius)};
  if (!std::isfinite(z.high - z.low)) {
    return kAnyValue;
  }
  const Interval slopes = unit_slopes(activation, z);
  const double chord = (activation(z.high) - activation(z.low)) / (z.high - z.low);
  const double slope = std::fmin(std::fmax(chord, slopes.low), slopes.high);
  std::optional<Interval> offsets;
  double rounding = 0;
  const auto include = [&](double at, double spread) {
    const UnitLine point = unit_value_at(activation, at);
    const double rise = slope * (at - center);
    const Interval own{point.value - rise - spread, point.value - rise + spread};
    offsets = hull(offsets.value_or(own), own);
    rounding += point.error + chain_error(4) * (std::abs(point.value) + std::abs(rise) + spread);
  };
  if (activation.is_piecewise_linear()) {
    include(z.low, 0);
    include(z.high, 0);
    for (const double breakpoint : activation.breakpoints()) {
      if (breakpoint > z.low && breakpoint < z.high) {
        include(breakpoint, 0);
      }
    }
  } else {
    const int pieces = static_cast<int>(std::clamp(std::ceil(2 * radius), 1.0, 16.0));
    double from = z.low;
    for (int piece = 1; piece <= pieces; ++piece) {
      const double to =
          piece == pieces ? z.high : smaller(z.high, from + (z.high - z.low) / pieces);
      const double middle = (from + to) / 2;
      const Interval local = slope_range(activation, {from, to});
      include(middle,
              larger(local.high - slope, slope - local.low) * larger(to - middle, middle - from));
      from = to;
    }
  }
  const Interval offset = *offsets;
  return checked_line(
      {(offset.low + offset.high) / 2, slope, above((offset.high - offset.low) / 2 + rounding)});
}

}  // namespace kinkbound::proof
