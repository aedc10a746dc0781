#include "proof/witness/witness_slope.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string_view>

#include "kinkbound/error.hpp"
#include "proof/arithmetic/big_float.hpp"
#include "proof/witness/enclose.hpp"
#include "proof/witness/fixed_point.hpp"
#include "proof/witness/value_point.hpp"

namespace kinkbound::proof {
namespace {

constexpr long kSlopeBits = 192;

void require_of_witness(bool condition, std::string_view fault) {
  if (!condition) {
    throw CertificateRejected(fmt::format("the witness proves nothing: {}", fault));
  }
}

Rational squared_distance_between(const ExactPoint& x, const ExactPoint& y) {
  return x.dot(x) - 2 * x.dot(y) + y.dot(y);
}

ExactPoint witness_point(const Vector& coordinates, const Domain& domain, Index inputs) {
  require_of_witness(coordinates.size() == inputs, "a point has the wrong number of coordinates");
  require_of_witness(coordinates.allFinite(), "a point has a NaN or infinite coordinate");
  std::optional<ExactPoint> point = domain_point(coordinates, domain);
  if (domain.kind() == Domain::Kind::sphere) {
    require_of_witness(point.has_value(), "a point is off the sphere");
  }
  require_of_witness(point.has_value(), domain.kind() == Domain::Kind::ball
                                            ? "a point is outside the ball"
                                            : "a point is outside the box");
  return std::move(*point);
}

/// The norm of a vector whose entries are not negative; for the 2-norm, its square.
Rational rational_norm(const std::vector<Rational>& sizes, Norm norm) {
  Rational total;
  for (const Rational& size : sizes) {
    if (norm == Norm::l2) {
      total += size * size;
    } else if (norm == Norm::l1) {
      total += size;
    } else if (size > total) {
      total = size;
    }
  }
  return total;
}

/// The `rational_norm` of x - y, in the inputs' scales.
Rational witness_run(const ExactPoint& x, const ExactPoint& y, const Question& question) {
  if (question.norm == Norm::l2 && question.input_scale.size() == 0 && question.inputs.empty()) {
    return squared_distance_between(x, y);
  }
  std::vector<Rational> sizes(x.base.size());
  for (Index k = 0; k < x.base.size(); ++k) {
    sizes[k] = abs(x.coordinate(k) - y.coordinate(k));
    require_of_witness(
        sizes[k] == 0 || question.inputs.empty() || std::ranges::binary_search(question.inputs, k),
        "its points differ in an input that must stay the same");
    if (question.input_scale.size() > 0) {
      sizes[k] /= question.input_scale[k];
    }
  }
  return rational_norm(sizes, question.norm);
}

std::vector<Enclosure> chosen_change(std::vector<Enclosure> change, const Question& question) {
  for (Index k = 0; k < question.output_scale.size(); ++k) {
    change[k].center /= question.output_scale[k];
    change[k].radius /= question.output_scale[k];
  }
  if (question.margin) {
    const Enclosure& first = change[question.margin->first];
    const Enclosure& second = change[question.margin->second];
    return {{first.center - second.center, first.radius + second.radius}};
  }
  if (question.output) {
    return {change[*question.output]};
  }
  return change;
}

/// A lower bound on the `rational_norm` of the change in the chosen outputs. Smooth units that
/// saturate, cancel or barely move are evaluated again with more bits.
template <typename Model>
Rational witness_rise(const Model& network, const Question& question, const ExactPoint& x,
                      const ExactPoint& y) {
  constexpr int kFirstBits = 92;
  constexpr int kEnoughBits = 1400;
  for (int bits = kFirstBits;; bits *= 4) {
    std::vector<Rational> sizes;
    Rational error;
    for (const Enclosure& entry : chosen_change(enclose_change(network, x, y, bits), question)) {
      const Rational least = abs(entry.center) - entry.radius;
      sizes.push_back(least > 0 ? least : Rational());
      error += entry.radius;
    }
    if (bits >= kEnoughBits || scaled(error, 53) <= rational_norm(sizes, Norm::linf)) {
      return rational_norm(sizes, question.output_norm.value_or(question.norm));
    }
  }
}

void set_square_root(BigFloat& root, const Rational& square, mpfr_rnd_t direction) {
  mpfr_set_q(root, square.get_mpq_t(), direction);
  mpfr_sqrt(root, root, direction);
}

double chord_slope(const Rational& squared_rise, const Rational& squared_chord) {
  BigFloat slope(kSlopeBits);
  set_square_root(slope, squared_rise / squared_chord, MPFR_RNDD);
  return mpfr_get_d(slope, MPFR_RNDD);
}

/// The arc is 2 asin(chord / 2). A chord is at most 2, and so is its rounded value.
double arc_slope(const Rational& squared_rise, const Rational& squared_chord) {
  BigFloat half_arc(kSlopeBits);
  set_square_root(half_arc, squared_chord / 4, MPFR_RNDU);
  mpfr_asin(half_arc, half_arc, MPFR_RNDU);
  BigFloat slope(kSlopeBits);
  set_square_root(slope, squared_rise / 4, MPFR_RNDD);
  mpfr_div(slope, slope, half_arc, MPFR_RNDD);
  mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);
  return mpfr_get_d(slope, MPFR_RNDD);
}

template <typename Model>
double slope_between(const Model& network, const Question& checked, const Witness& witness) {
  const ExactPoint x = witness_point(witness.x, checked.domain, network.inputs());
  const ExactPoint y = witness_point(witness.y, checked.domain, network.inputs());
  Rational run = witness_run(x, y, checked);
  if (run == 0) {
    return 0;
  }
  Rational rise = witness_rise(network, checked, x, y);
  const bool squared_run = checked.norm == Norm::l2;
  const bool squared_rise = checked.output_norm.value_or(checked.norm) == Norm::l2;
  if (!squared_run && !squared_rise) {
    return round_down(rise / run);
  }
  run *= squared_run ? Rational(1) : run;
  rise *= squared_rise ? Rational(1) : rise;
  return checked.metric == Metric::geodesic ? arc_slope(rise, run) : chord_slope(rise, run);
}

}  // namespace

double witness_slope(const Network& network, const Question& checked, const Witness& witness) {
  return slope_between(network, checked, witness);
}

double witness_slope(const Graph& graph, const Question& checked, const Witness& witness) {
  return slope_between(graph, checked, witness);
}

}  // namespace kinkbound::proof
