#include "proof/activations/value_unit.hpp"

#include <algorithm>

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

}  // namespace kinkbound::proof
