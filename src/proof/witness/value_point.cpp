#include "proof/witness/value_point.hpp"

#include <algorithm>
#include <cmath>

#include "proof/arithmetic/big_float.hpp"
#include "proof/arithmetic/extremes.hpp"

namespace kinkbound::proof {
namespace {

double directed_norm(const std::vector<Rational>& sizes, Norm norm, mpfr_rnd_t direction) {
  Rational total;
  for (const Rational& size : sizes) {
    if (norm == Norm::linf) {
      total = larger(total, size);
    } else {
      total += norm == Norm::l2 ? Rational(size * size) : size;
    }
  }
  BigFloat result(192);
  mpfr_set_q(result, total.get_mpq_t(), direction);
  if (norm == Norm::l2) {
    mpfr_sqrt(result, result, direction);
  }
  return mpfr_get_d(result, direction);
}

/// Reflects e in the plane through 0 that is normal to x - e, which would give x if |x| were 1.
std::optional<ExactPoint> sphere_point(ExactPoint x) {
  const Rational tolerance = 1e-12;
  const Rational square = x.dot(x);
  if (square < (1 - tolerance) * (1 - tolerance) || square > (1 + tolerance) * (1 + tolerance)) {
    return std::nullopt;
  }
  const auto smaller = [](double a, double b) { return std::abs(a) < std::abs(b); };
  x.axis = std::max_element(x.base.begin(), x.base.end(), smaller) - x.base.begin();
  const Rational largest = std::abs(x.base[x.axis]);
  x.scale = 2 * (1 + largest) / (square + 2 * largest + 1);
  x.offset = (1 - x.scale) * (x.base[x.axis] > 0 ? -1 : 1);
  return x;
}

}  // namespace

std::optional<ExactPoint> domain_point(const Vector& x, const Domain& domain) {
  if (!std::all_of(x.begin(), x.end(), [](double entry) { return std::isfinite(entry); })) {
    return std::nullopt;
  }
  const ExactPoint point(x);
  if (domain.kind() == Domain::Kind::sphere) {
    return sphere_point(point);
  }
  if (domain.kind() == Domain::Kind::ball) {
    const ExactPoint center(domain.center());
    const Rational radius = domain.radius();
    if (point.dot(point) - 2 * point.dot(center) + center.dot(center) > radius * radius) {
      return std::nullopt;
    }
  }
  for (Index k = 0; domain.kind() == Domain::Kind::box && k < x.size(); ++k) {
    if (x[k] < domain.lower()[k] || x[k] > domain.upper()[k]) {
      return std::nullopt;
    }
  }
  return point;
}

std::vector<Enclosure> enclose_chosen(const Network& network, const Question& checked,
                                      const ExactPoint& x, int bits) {
  std::vector<Enclosure> outputs = enclose_outputs(network, x, bits);
  if (checked.margin) {
    const Enclosure& first = outputs[checked.margin->first];
    const Enclosure& second = outputs[checked.margin->second];
    return {{first.center - second.center, first.radius + second.radius}};
  }
  if (checked.output) {
    return {outputs[*checked.output]};
  }
  return outputs;
}

PointValue point_value(const Network& network, const Question& checked, const ExactPoint& x) {
  PointValue value;
  for (const int bits : {128, 1200}) {
    value.outputs = enclose_chosen(network, checked, x, bits);
    std::vector<Rational> least;
    std::vector<Rational> most;
    bool exact = true;
    for (const Enclosure& output : value.outputs) {
      least.push_back(std::max<Rational>(abs(output.center) - output.radius, 0));
      most.emplace_back(abs(output.center) + output.radius);
      value.nonzero = value.nonzero || least.back() > 0;
      exact = exact && output.radius == 0;
    }
    value.size = {directed_norm(least, checked.norm, MPFR_RNDD),
                  directed_norm(most, checked.norm, MPFR_RNDU)};
    if (value.nonzero || exact) {
      break;
    }
  }
  return value;
}

}  // namespace kinkbound::proof
