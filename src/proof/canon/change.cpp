#include "proof/canon/change.hpp"

#include <algorithm>
#include <cmath>

#include "base/require.hpp"
#include "proof/arithmetic/rounding.hpp"

namespace kinkbound::proof {
namespace {

// Covers entries that underflowed, times coordinates of at most 1e50.
constexpr double kExtentUnderflow = 1e-250;

void add_product_above(double& sum, double a, double b) {
  if (a != 0 && b != 0) {
    sum = above(sum + above(a * b));
  }
}

}  // namespace

void ValueChange::add(const ValueChange& other, double factor) {
  add_product_above(constant, other.constant, factor);
  add_product_above(per_norm, other.per_norm, factor);
}

double ValueChange::size() const {
  return std::isnan(constant + per_norm) ? kUnproved : larger(constant, per_norm);
}

ValueChange affine_extent(const Domain& domain, const double* row, Index size, double bias) {
  if (domain.kind() == Domain::Kind::all) {
    return {above(std::abs(bias)), norm_above(row, size)};
  }
  const bool box = domain.kind() == Domain::Kind::box;
  const Vector& lower = box ? domain.lower() : domain.center();
  const Vector& upper = box ? domain.upper() : domain.center();
  double high = bias;
  double low = bias;
  double mass = std::abs(bias);
  for (Index k = 0; k < size; ++k) {
    const double one = row[k] * lower[k];
    const double other = row[k] * upper[k];
    high += larger(one, other);
    low += smaller(one, other);
    mass += larger(std::abs(one), std::abs(other));
  }
  const double error = chain_error(size + 2) * mass + kExtentUnderflow;
  ValueChange extent{above(larger(std::abs(high), std::abs(low)) + error), 0};
  if (!box) {
    extent.add({norm_above(row, size), 0}, domain.radius());
  }
  return extent;
}

ValueChange norm_extent(const Domain& domain) {
  if (domain.kind() == Domain::Kind::all) {
    return {0, 1};
  }
  if (domain.kind() == Domain::Kind::box) {
    const Vector corner = domain.lower().cwiseAbs().cwiseMax(domain.upper().cwiseAbs());
    return {norm_above(corner.data(), corner.size()), 0};
  }
  const Vector& center = domain.center();
  return {above(norm_above(center.data(), center.size()) + domain.radius()), 0};
}

double Rounder::operator()(const Rational& value) {
  const double low = round_down(value);
  const double high = round_up(value);
  require_in_range(std::isfinite(low) && std::isfinite(high));
  if (low == high) {
    return low;
  }
  const Rational below = value - Rational(low);
  const Rational above = Rational(high) - value;
  errors_.push_back(round_up(smaller(below, above)));
  return below <= above ? low : high;
}

double Rounder::error() const {
  return errors_.empty() ? 0 : norm_above(errors_.data(), std::ssize(errors_));
}

void require_in_range(bool finite) {
  require(finite, "the canonical form is beyond the range of float64: scale the weights down");
}

}  // namespace kinkbound::proof
