#include "model/exact.hpp"

#include <mpfr.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>

#include "base/parallel.hpp"

namespace kinkbound {
namespace {

__extension__ using Int128 = __int128;

constexpr int kExponents = 2047;
constexpr int kExponentBias = 1075;

/// value = mantissa * 2^(exponent - kExponentBias).
struct Unpacked {
  explicit Unpacked(double value) {
    const auto bits = std::bit_cast<std::uint64_t>(value);
    const int stored = static_cast<int>(bits >> 52) & 0x7ff;
    const auto size =
        static_cast<std::int64_t>((bits & ((1ULL << 52) - 1)) | (stored != 0 ? 1ULL << 52 : 0));
    mantissa = value < 0 ? -size : size;
    exponent = std::max(stored, 1);
  }
  std::int64_t mantissa;
  int exponent;
};

void add_wide(mpz_class& total, Int128 value) {
  const Int128 size = value < 0 ? -value : value;
  const std::array<mp_limb_t, 2> limbs = {static_cast<mp_limb_t>(size),
                                          static_cast<mp_limb_t>(size >> 64)};
  mpz_t wide;
  mpz_add(total.get_mpz_t(), total.get_mpz_t(),
          mpz_roinit_n(wide, limbs.data(), value < 0 ? -2 : 2));
}

/// Positive and negative terms go apart, since GMP adds numbers of one sign fastest.
using SignedSums = std::array<mpz_class, 2>;

/// `bins`, one for each exponent, are zero before and after.
Rational dot_with_integers(const double* row, const std::vector<mpz_class>& integers,
                           std::vector<SignedSums>& bins) {
  int lowest = kExponents;
  int highest = -1;
  for (Index k = 0; k < std::ssize(integers); ++k) {
    const Unpacked entry(row[k]);
    const int sign = sgn(integers[k]);
    if (entry.mantissa != 0 && sign != 0) {
      const bool negative = (entry.mantissa < 0) != (sign < 0);
      (entry.mantissa < 0 ? mpz_submul_ui : mpz_addmul_ui)(
          bins[entry.exponent][negative ? 1 : 0].get_mpz_t(), integers[k].get_mpz_t(),
          std::abs(entry.mantissa));
      lowest = std::min(lowest, entry.exponent);
      highest = std::max(highest, entry.exponent);
    }
  }
  mpz_class total;
  for (int bin = highest; bin >= lowest; --bin) {
    total <<= 1;
    for (mpz_class& part : bins[bin]) {
      total += part;
      part = 0;
    }
  }
  return scaled(total, lowest - kExponentBias);
}

double rounded(const Rational& value, mpfr_rnd_t direction) {
  MPFR_DECL_INIT(number, 53);
  mpfr_set_q(number, value.get_mpq_t(), direction);
  return mpfr_get_d(number, direction);
}

}  // namespace

double round_down(const Rational& value) { return rounded(value, MPFR_RNDD); }
double round_up(const Rational& value) { return rounded(value, MPFR_RNDU); }

Rational scaled(const Rational& value, long exponent) {
  const auto shift = static_cast<mp_bitcnt_t>(std::abs(exponent));
  return exponent >= 0 ? Rational(value << shift) : Rational(value >> shift);
}

Rounded::Rounded(Rational value) : exact(std::move(value)), near(round_down(exact)) {
  constexpr double kLargest = 1e100;
  if (std::abs(near) > kLargest) {
    near = std::copysign(kLargest, near);
    error = std::numeric_limits<double>::infinity();
  } else {
    error = round_up(exact) - near;
  }
}

Rational exact_dot(const double* a, const double* b, Index size) {
  // Products of mantissas have 106 bits, so a bin of 128 holds this many without overflow.
  constexpr Index kTermsPerFold = 1 << 20;
  thread_local std::vector<Int128> storage(size_t{2} * kExponents);
  Int128* const bins = storage.data();
  Rational sum;
  for (Index first = 0; first < size; first += kTermsPerFold) {
    int lowest = 2 * kExponents;
    int highest = -1;
    for (Index i = first; i < std::min(size, first + kTermsPerFold); ++i) {
      if (a[i] != 0 && b[i] != 0) {
        const Unpacked left(a[i]);
        const Unpacked right(b[i]);
        const int bin = left.exponent + right.exponent;
        bins[bin] += Int128{left.mantissa} * right.mantissa;
        lowest = std::min(lowest, bin);
        highest = std::max(highest, bin);
      }
    }
    mpz_class total;
    for (int bin = highest; bin >= lowest; --bin) {
      total <<= 1;
      add_wide(total, std::exchange(bins[bin], 0));
    }
    sum += scaled(total, lowest - 2 * kExponentBias);
  }
  return sum;
}

std::vector<Rational> exact_product(const Matrix& matrix, const std::vector<Rational>& vector) {
  mpz_class denominator = 1;
  for (const Rational& entry : vector) {
    denominator = lcm(denominator, entry.get_den());
  }
  std::vector<mpz_class> integers;
  integers.reserve(vector.size());
  for (const Rational& entry : vector) {
    integers.emplace_back(entry.get_num() * (denominator / entry.get_den()));
  }
  std::vector<Rational> result(matrix.rows());
  const auto rows = [&](Index begin, Index end) {
    std::vector<SignedSums> bins(kExponents);
    for (Index row = begin; row < end; ++row) {
      result[row] =
          dot_with_integers(matrix.data() + row * matrix.cols(), integers, bins) / denominator;
    }
  };
  parallel_ranges(matrix.rows(), 20.0 * static_cast<double>(matrix.size()), rows);
  return result;
}

double round_nearest(const Rational& value) {
  const double down = round_down(value);
  const double up = round_up(value);
  const bool overflows = std::isinf(down) || std::isinf(up);
  return (overflows ? value < 0 : value - down <= up - value) ? down : up;
}

}  // namespace kinkbound
