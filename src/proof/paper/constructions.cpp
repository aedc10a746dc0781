#include "proof/paper/constructions.hpp"

#include <algorithm>
#include <array>

#include "proof/arithmetic/rounding.hpp"

namespace kinkbound::proof {
namespace {

/// At least the largest size of the second derivative, where that has a closed form.
std::optional<double> closed_form_curvature(const Activation& activation) {
  switch (activation.kind()) {
    case Activation::Kind::tanh:
      return 0.76980036;  // 4 / sqrt(27)
    case Activation::Kind::sigmoid:
      return 0.09622505;  // 1 / sqrt(108)
    case Activation::Kind::gelu:
      return 0.79788457;  // sqrt(2 / pi)
    case Activation::Kind::silu:
      return 0.5;
    case Activation::Kind::softplus:
      return 0.25;
    case Activation::Kind::elu:
      return activation.parameter() == 1 ? std::optional(1.0) : std::nullopt;
    default:
      return std::nullopt;
  }
}

}  // namespace

double unit_slopes_above(const Network& network, std::span<const Index> units) {
  double sum = 0;
  for (const Index unit : units) {
    sum = above(sum + above(std::abs(network.output_weight(0, unit)) *
                            norm_above(&network.hidden_weight(unit, 0), network.inputs())));
  }
  return sum;
}

std::optional<double> finite_difference_above(const Network& network, double step) {
  const std::optional<double> curvature = closed_form_curvature(network.activation(0));
  if (!curvature) {
    return std::nullopt;
  }
  return above(above(unit_slopes_above(network, std::array<Index, 1>{0}) * step) * *curvature);
}

CapGeometry::CapGeometry(const Matrix& points) {
  double longest = 0;
  for (Index row = 0; row < points.rows(); ++row) {
    longest = larger(longest, norm_above(&points(row, 0), points.cols()));
  }
  square_ = above(longest * longest);
  error_ = above(chain_error(points.cols()) * square_);
  // A point in two caps makes |x_i + x_j|^2 exceed 9/4.
  disjoint_ = below(below(2 * kRim * kRim - square_) - error_);
}

bool CapGeometry::may_exceed(double inner, double level) const {
  return above(inner + error_) > level;
}

bool CapGeometry::exceeds(double inner, double level) const {
  return below(inner - error_) > level;
}

// The bound holds along chords too, without the paper's factor of pi / 2. For a point of length r
// let cos a = 3 / (4 r), and let K be the largest weight * r sin a = weight * sqrt(r^2 - 9/16).
//
// At an angle p inside a rim, |f| = weight * r (cos(a - p) - cos a) <= K sin p. Two points at an
// angle t, in different caps or none, have depths with p + q <= t. So f differs by at most
// K (sin p + sin q) <= 2 K sin(t / 2), which is K times their chord. A chord within one cap is
// perpendicular to its midpoint, whose direction lies in that cap, so its part along x_i is at most
// sin a times its length. The slope just inside a rim tends to K.
double CapGeometry::disjoint_constant(double weight) const {
  return above(weight * above(std::sqrt(above(square_ - kRim * kRim))));
}

// Let q >= 1 bound every |x_i|^2. A point in three caps needs |x_i + x_j + x_k| >= 9/4, so there is
// none if q + 2 max <x_i, x_j> < 27/16. Where f = <J, x> + e, its extension along rays has the
// squared slope |J|^2 + e^2 + 2 e <J, x>, which is at most:
//
//     in one cap                   e <J, x> <= -e^2 = -9             16 q - 9
//     in two caps with one label   e <J, x> <= -e^2 = -36            64 q - 36
//     in two opposite caps         e = 0 and |x_i + x_j| >= 3/2      16 (4 q - 9/4) = 64 q - 36
double CapGeometry::pairwise_constant(double largest_inner) const {
  const double square = larger(square_, 1.0);
  const bool three_apart = above(square + 2 * above(std::abs(largest_inner) + error_)) < 27.0 / 16;
  return three_apart ? above(std::sqrt(above(64 * square - 36))) : kUnproved;
}

}  // namespace kinkbound::proof
