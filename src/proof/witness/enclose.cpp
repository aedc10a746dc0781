#include "proof/witness/enclose.hpp"

#include <algorithm>

#include "base/interrupt.hpp"
#include "base/parallel.hpp"
#include "proof/activations/rules.hpp"
#include "proof/arithmetic/extremes.hpp"

namespace kinkbound::proof {
namespace {

Rational unit_value(const Network& network, Index unit, const ExactPoint& x, int bits) {
  const Rational z = x.dot(network.hidden_weight.row(unit).data()) + network.hidden_bias[unit];
  const Activation& activation = network.activation(unit);
  return activation.is_piecewise_linear() ? exact_value(activation, z)
                                          : smooth_value(activation, z, bits);
}

Index smooth_unit_count(const Network& network) {
  Index count = 0;
  for (Index unit = 0; unit < network.width(); ++unit) {
    count += network.activation(unit).is_piecewise_linear() ? 0 : 1;
  }
  return count;
}

/// Encloses output_weight * h, where `hidden(unit)` is h's entry: exact for a piecewise-linear
/// unit, and within `error` for a smooth one.
template <typename Hidden>
std::vector<Enclosure> enclose_output_layer(const Network& network, const Hidden& hidden,
                                            const Rational& error) {
  const Index smooth_units = smooth_unit_count(network);
  const Index work = 8 * network.hidden_weight.size() + 40000 * smooth_units;
  std::vector<Rational> values(network.width());
  parallel_ranges(network.width(), static_cast<double>(work), [&](Index begin, Index end) {
    for (Index unit = begin; unit < end; ++unit) {
      interruption_point();
      values[unit] = hidden(unit);
    }
    // MPFR keeps constants for each thread, and would leak them when the thread ends.
    mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);
  });
  std::vector<Rational> centers = exact_product(network.output_weight, values);
  std::vector<Enclosure> outputs(network.outputs());
  for (Index k = 0; k < network.outputs(); ++k) {
    outputs[k].center = std::move(centers[k]);
    if (smooth_units > 0) {
      outputs[k].radius =
          error * smooth_units * largest_entry(network.output_weight.row(k).cwiseAbs());
    }
  }
  return outputs;
}

Rational skip_term(const Network& network, Index output, const ExactPoint& x) {
  return network.skip.size() == 0 ? Rational() : x.dot(network.skip.row(output).data());
}

}  // namespace

Rational exact_value(const Activation& activation, const Rational& z) {
  if (!activation.is_piecewise_linear()) {
    throw std::logic_error("exact_value needs a piecewise-linear activation");
  }
  const std::vector<double>& breakpoints = activation.breakpoints();
  Rational value = activation.parameter();
  Rational from = breakpoints.empty() ? 0 : breakpoints[0];
  size_t piece = 0;
  for (; piece < breakpoints.size() && z > breakpoints[piece]; ++piece) {
    value += (breakpoints[piece] - from) * activation.slopes()[piece];
    from = breakpoints[piece];
  }
  return value + (z - from) * activation.slopes()[piece];
}

// At precision p, each of under 16 correctly rounded steps moves the result by at most
// 2^-p max(1, |z|) times the larger of 4 and ELU's alpha, which is under 2^20. So 32 bits beyond
// `bits` and the size of z leave nearly all of the allowance to the last rounding, which takes
// half.
Rational smooth_value(const Activation& activation, const Rational& z, int bits) {
  const long size = static_cast<long>(mpz_sizeinbase(z.get_num_mpz_t(), 2)) -
                    static_cast<long>(mpz_sizeinbase(z.get_den_mpz_t(), 2)) + 1;
  const long precision = bits + larger(size, 0L) + 32;
  BigFloat argument(precision);
  BigFloat value(precision);
  mpfr_set_q(argument, z.get_mpq_t(), MPFR_RNDN);
  rule_of(activation).precise_value(value, argument, activation.parameter());
  mpfr_mul_2si(value, value, bits, MPFR_RNDN);
  mpz_class multiple;
  mpfr_get_z(multiple.get_mpz_t(), value, MPFR_RNDN);
  return scaled(multiple, -bits);
}

Rational ExactPoint::coordinate(Index k) const {
  return scale * base[k] + (k == axis ? offset : Rational());
}

Rational ExactPoint::dot(const double* row) const {
  Rational sum = exact_dot(row, base.data(), base.size());
  if (scale != 1 || offset != 0) {
    sum = scale * sum + offset * row[axis];
  }
  return sum;
}

Rational ExactPoint::dot(const ExactPoint& other) const {
  return scale * other.dot(base.data()) + offset * other.coordinate(axis);
}

std::vector<Enclosure> enclose_outputs(const Network& network, const ExactPoint& x, int bits) {
  const auto hidden = [&](Index unit) { return unit_value(network, unit, x, bits); };
  std::vector<Enclosure> outputs = enclose_output_layer(network, hidden, scaled(1, -bits));
  for (Index k = 0; k < network.outputs(); ++k) {
    outputs[k].center += skip_term(network, k, x) + network.output_bias[k];
  }
  return outputs;
}

std::vector<Enclosure> enclose_change(const Network& network, const ExactPoint& x,
                                      const ExactPoint& y, int bits) {
  const auto hidden = [&](Index unit) -> Rational {
    return unit_value(network, unit, x, bits) - unit_value(network, unit, y, bits);
  };
  std::vector<Enclosure> change = enclose_output_layer(network, hidden, scaled(2, -bits));
  for (Index k = 0; k < network.outputs(); ++k) {
    change[k].center += skip_term(network, k, x) - skip_term(network, k, y);
  }
  return change;
}

}  // namespace kinkbound::proof
