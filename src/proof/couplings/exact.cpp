#include "proof/couplings/exact.hpp"

#include "base/interrupt.hpp"
#include "model/rules/coupling.hpp"
#include "proof/activations/smooth.hpp"
#include "proof/arithmetic/big_float.hpp"
#include "proof/arithmetic/extremes.hpp"
#include "proof/witness/enclose.hpp"

namespace kinkbound::proof {
namespace big {
namespace {

/// An interval whose ends MPFR rounds outwards. An end that has no value is NaN, and stays so.
class Enclosed {
 public:
  explicit Enclosed(double value, long bits = 53) : ends_(std::make_shared<Ends>(bits)) {
    mpfr_set_d(low(), value, MPFR_RNDD);
    mpfr_set_d(high(), value, MPFR_RNDU);
  }

  // Copies share their ends, so only the maker of an interval writes them.
  [[nodiscard]] mpfr_ptr low() const { return ends_->low; }
  [[nodiscard]] mpfr_ptr high() const { return ends_->high; }
  [[nodiscard]] long bits() const { return mpfr_get_prec(low()); }
  [[nodiscard]] bool is_finite() const {
    return mpfr_number_p(low()) != 0 && mpfr_number_p(high()) != 0;
  }

 private:
  struct Ends {
    explicit Ends(long bits) : low(bits), high(bits) {}
    BigFloat low;
    BigFloat high;
  };
  std::shared_ptr<Ends> ends_;
};

using Unary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);

Enclosed blank_like(const Enclosed& a, const Enclosed& b) {
  return Enclosed(NAN, larger(a.bits(), b.bits()));
}

Enclosed rising(Unary function, const Enclosed& a) {
  Enclosed result = blank_like(a, a);
  function(result.low(), a.low(), MPFR_RNDD);
  function(result.high(), a.high(), MPFR_RNDU);
  return result;
}

Enclosed operator+(const Enclosed& a, const Enclosed& b) {
  Enclosed sum = blank_like(a, b);
  mpfr_add(sum.low(), a.low(), b.low(), MPFR_RNDD);
  mpfr_add(sum.high(), a.high(), b.high(), MPFR_RNDU);
  return sum;
}

Enclosed operator-(const Enclosed& a, const Enclosed& b) {
  Enclosed difference = blank_like(a, b);
  mpfr_sub(difference.low(), a.low(), b.high(), MPFR_RNDD);
  mpfr_sub(difference.high(), a.high(), b.low(), MPFR_RNDU);
  return difference;
}

/// For an operation whose extremes are at the corners.
template <typename Operation>
Enclosed over_corners(Operation operation, const Enclosed& a, const Enclosed& b) {
  Enclosed result = blank_like(a, b);
  BigFloat corner(result.bits());
  for (int k = 0; k < 4 && a.is_finite() && b.is_finite(); ++k) {
    mpfr_srcptr left = k < 2 ? a.low() : a.high();
    mpfr_srcptr right = k % 2 == 0 ? b.low() : b.high();
    // These two take a number over the NaN that they start from.
    operation(corner, left, right, MPFR_RNDD);
    mpfr_min(result.low(), result.low(), corner, MPFR_RNDD);
    operation(corner, left, right, MPFR_RNDU);
    mpfr_max(result.high(), result.high(), corner, MPFR_RNDU);
  }
  return result;
}

bool holds_zero(const Enclosed& a) { return mpfr_sgn(a.low()) <= 0 && mpfr_sgn(a.high()) >= 0; }

Enclosed operator*(const Enclosed& a, const Enclosed& b) { return over_corners(mpfr_mul, a, b); }
Enclosed operator/(const Enclosed& a, const Enclosed& b) {
  return holds_zero(b) ? blank_like(a, b) : over_corners(mpfr_div, a, b);
}

Enclosed square(const Enclosed& a) {
  Enclosed product = a * a;
  if (a.is_finite() && holds_zero(a)) {
    mpfr_set_zero(product.low(), 1);
  }
  return product;
}

Enclosed sqrt(const Enclosed& a) { return rising(mpfr_sqrt, a); }
Enclosed exp(const Enclosed& a) { return rising(mpfr_exp, a); }
Enclosed log(const Enclosed& a) { return rising(mpfr_log, a); }
Enclosed tanh(const Enclosed& a) { return rising(mpfr_tanh, a); }
Enclosed sigmoid(const Enclosed& a) {
  return (tanh(a * Enclosed(0.5)) + Enclosed(1.0)) * Enclosed(0.5);
}
double rough(const Enclosed& a) { return mpfr_get_d(a.low(), MPFR_RNDN); }

Enclosed at_least(const Enclosed& a, double least) {
  return a.is_finite() ? over_corners(mpfr_max, a, Enclosed(least)) : a;
}

/// For a function that changes no faster than its argument.
Enclosed slow(Unary function, const Enclosed& a) {
  Enclosed at_low = blank_like(a, a);
  function(at_low.low(), a.low(), MPFR_RNDD);
  function(at_low.high(), a.low(), MPFR_RNDU);
  return at_low + (a - a);  // NOLINT(misc-redundant-expression): from -width to width
}

Enclosed elementary_value(Activation::Kind kind, const Enclosed& z) {
  switch (kind) {
    case Activation::Kind::square:
      return square(z);
    case Activation::Kind::sqrt:
      return sqrt(z);
    case Activation::Kind::rsqrt:
      return Enclosed(1.0) / sqrt(z);
    case Activation::Kind::reciprocal:
      return Enclosed(1.0) / z;
    case Activation::Kind::exp:
      return exp(z);
    case Activation::Kind::log:
      return log(z);
    case Activation::Kind::sin:
      return slow(mpfr_sin, z);
    case Activation::Kind::cos:
      return slow(mpfr_cos, z);
    default:
      throw std::logic_error("elementary_value needs an elementary function");
  }
}

Enclosed within(const Rational& center, const Rational& radius, long bits) {
  Enclosed interval(NAN, bits);
  mpfr_set_q(interval.low(), Rational(center - radius).get_mpq_t(), MPFR_RNDD);
  mpfr_set_q(interval.high(), Rational(center + radius).get_mpq_t(), MPFR_RNDU);
  return interval;
}

/// An ordinary unit may share a node with elementary ones.
Enclosed ordinary_value(const Activation& activation, const Rational& z, const Rational& radius,
                        long bits) {
  const Rational value = activation.is_piecewise_linear()
                             ? exact_value(activation, z)
                             : smooth_value(activation, z, static_cast<int>(bits));
  return within(value, radius * steepest_slope(activation) + scaled(1, -bits), bits);
}

}  // namespace
}  // namespace big

std::optional<Rational> pass_general_node(const GraphNode& node, std::span<mpz_class> integers,
                                          long exponent, const Rational& radius) {
  constexpr long kLargestExponent = 4096;
  long bits = larger(-exponent, 0L);
  for (const mpz_class& integer : integers) {
    bits = larger(bits, static_cast<long>(mpz_sizeinbase(integer.get_mpz_t(), 2)));
  }
  bits += 64;
  std::vector<big::Enclosed> values;
  for (Index j = 0; j < node.size(); ++j) {
    interruption_point();
    const Rational z = scaled(integers[j], exponent);
    if (node.coupling()) {
      values.push_back(big::within(z, radius, bits));
    } else if (const Activation& activation = node.activation(j); activation.is_elementary()) {
      values.push_back(big::elementary_value(activation.kind(), big::within(z, radius, bits)));
    } else {
      values.push_back(big::ordinary_value(activation, z, radius, bits));
    }
  }
  if (node.coupling()) {
    values = formulas::values<big::Enclosed>(*node.coupling(), values);
  }
  // MPFR keeps constants for each thread, and would leak them when the thread ends.
  mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);
  mpz_class widest;
  mpz_class top;
  for (Index j = 0; j < node.size(); ++j) {
    const auto too_large = [](mpfr_ptr end) {
      return mpfr_zero_p(end) == 0 && mpfr_get_exp(end) > kLargestExponent;
    };
    if (!values[j].is_finite() || too_large(values[j].low()) || too_large(values[j].high())) {
      return std::nullopt;
    }
    BigFloat end(values[j].bits());
    mpfr_mul_2si(end, values[j].low(), -exponent, MPFR_RNDD);
    mpfr_get_z(integers[j].get_mpz_t(), end, MPFR_RNDD);
    mpfr_mul_2si(end, values[j].high(), -exponent, MPFR_RNDU);
    mpfr_get_z(top.get_mpz_t(), end, MPFR_RNDU);
    widest = larger<mpz_class>(widest, top - integers[j]);
  }
  return scaled(widest, exponent);
}

}  // namespace kinkbound::proof
