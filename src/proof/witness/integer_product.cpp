// Large steps use Ozaki's scheme: both factors are cut into digits so short that every sum of their
// products is an integer under 2^53. Matrix products of the digits are then exact in float64.
#include "proof/witness/integer_product.hpp"

#include <atomic>
#include <bit>
#include <cmath>

#include "base/interrupt.hpp"
#include "base/large_matrix.hpp"
#include "base/narrow.hpp"
#include "base/simd.hpp"
#include "proof/arithmetic/extremes.hpp"

namespace kinkbound::proof {
namespace {

/// With fewer entries a row, digits cost more than they save.
constexpr Index kLeastRowToCut = 12;

ScaledIntegers product_by_entries(const LinearOperator& step, const ScaledIntegers& vectors,
                                  Index count) {
  // weight = mantissa * 2^exponent, with an odd mantissa.
  const auto unpack = [](double weight) {
    int exponent = 0;
    const auto mantissa = static_cast<long>(std::frexp(weight, &exponent) * 0x1p53);
    const int zeros = std::countr_zero(static_cast<unsigned long>(mantissa));
    return std::pair(mantissa >> zeros, exponent - 53 + zeros);
  };
  int lowest = 0;
  for (Index row = 0; row < step.rows(); ++row) {
    step.for_each_in_row(row, [&](Index /*column*/, double weight) {
      lowest = weight == 0 ? lowest : smaller(lowest, unpack(weight).second);
    });
  }
  ScaledIntegers result{std::vector<mpz_class>(step.rows() * count), vectors.exponent + lowest};
  mpz_class term;
  for (Index row = 0; row < step.rows(); ++row) {
    step.for_each_in_row(row, [&](Index column, double weight) {
      if (weight == 0) {
        return;
      }
      const auto [mantissa, exponent] = unpack(weight);
      for (Index k = 0; k < count; ++k) {
        term = vectors.integers[column * count + k] * mantissa;
        term <<= exponent - lowest;
        result.integers[row * count + k] += term;
      }
    });
  }
  return result;
}

/// Digit d of vector k, with its integer's sign, is in column k * digits + d.
Matrix cut_into_digits(const std::vector<mpz_class>& integers, Index count, Index digits,
                       int bits) {
  Matrix columns = Matrix::Zero(std::ssize(integers) / count, padded(count * digits));
  for (Index i = 0; i < std::ssize(integers); ++i) {
    const mpz_srcptr integer = integers[i].get_mpz_t();
    for (Index d = 0; d < digits && mpz_sgn(integer) != 0; ++d) {
      const Index limb = d * bits / GMP_NUMB_BITS;
      const Index shift = d * bits % GMP_NUMB_BITS;
      mp_limb_t digit = mpz_getlimbn(integer, limb) >> shift;
      digit |= shift > 0 ? mpz_getlimbn(integer, limb + 1) << (GMP_NUMB_BITS - shift) : 0;
      digit &= (mp_limb_t{1} << bits) - 1;
      columns(i / count, i % count * digits + d) = static_cast<double>(digit) * mpz_sgn(integer);
    }
  }
  return columns;
}

/// Moves the whole multiples of 2^exponent from `rest` to `digits`, and returns whether anything is
/// left. Both scalings are done in two halves, so that no factor overflows.
KINKBOUND_VECTORISED bool take_digits(double* __restrict rest, double* __restrict digits,
                                      Index size, int exponent) {
  const double first = std::ldexp(1.0, exponent / 2);
  const double second = std::ldexp(1.0, exponent - exponent / 2);
  const double first_inverse = 1 / first;
  const double second_inverse = 1 / second;
  std::uint64_t left = 0;
  for (Index i = 0; i < size; ++i) {
    digits[i] = static_cast<std::int32_t>(rest[i] * first_inverse * second_inverse);
    rest[i] -= digits[i] * first * second;
    left |= std::bit_cast<std::uint64_t>(rest[i]) << 1;
  }
  return left != 0;
}

/// sum += value * 2^shift.
void add_shifted(mpz_class& sum, std::int64_t value, Index shift, mpz_class& scratch) {
  if (value != 0) {
    scratch = static_cast<long>(value);
    scratch <<= shift;
    sum += scratch;
  }
}

}  // namespace

ScaledIntegers integer_product(const LinearOperator& step, const ScaledIntegers& vectors,
                               Index count) {
  const bool dense = step.kind() == LinearOperator::Kind::dense;
  if ((!dense && !step.is_convolution()) || step.longest_row() < kLeastRowToCut) {
    return product_by_entries(step, vectors, count);
  }
  const auto bits = static_cast<int>(53 - std::bit_width<size_t>(step.longest_row())) / 2;
  size_t length = 1;
  for (const mpz_class& integer : vectors.integers) {
    length = larger(length, mpz_sizeinbase(integer.get_mpz_t(), 2));
  }
  const auto digits = static_cast<Index>(length - 1) / bits + 1;
  const Matrix columns = cut_into_digits(vectors.integers, count, digits, bits);

  // sums[place] holds, for every result, the total of the products of two digits that belong to
  // one power of two, from the highest down. At most 200 products meet there, so none overflows.
  std::vector<std::vector<std::int64_t>> sums;
  const Matrix& weight = step.weight();
  Matrix rest;
  Vector sizes(weight.rows());
  fill_rows(rest, weight.rows(), weight.cols(), [&](Index row) {
    sizes[row] = largest_entry((rest.row(row) = weight.row(row)).cwiseAbs());
  });
  const double largest = largest_entry(sizes);
  int exponent = largest > 0 ? std::ilogb(largest) + 1 : 0;
  const auto weight_digits = std::make_shared<Matrix>(rest.rows(), rest.cols());
  Matrix products(step.rows(), columns.cols());
  Index taken = 0;
  for (std::atomic<bool> left = true; left.exchange(false); ++taken) {
    exponent -= bits;
    parallel_passes(rest.size(), rest.size(), [&](Index begin, Index end) {
      if (take_digits(rest.data() + begin, weight_digits->data() + begin, end - begin, exponent)) {
        left = true;
      }
    });
    step.with_weight(weight_digits).apply<double>(products, columns, false);
    sums.resize(taken + digits, std::vector<std::int64_t>(step.rows() * count));
    for (Index i = 0; i < step.rows() * count; ++i) {
      interruption_point();
      const double* row = &products(i / count, i % count * digits);
      for (Index d = 0; d < digits; ++d) {
        sums[taken + digits - 1 - d][i] += static_cast<std::int64_t>(row[d]);
      }
    }
  }
  ScaledIntegers result{std::vector<mpz_class>(step.rows() * count), vectors.exponent + exponent};
  mpz_class scratch;
  for (size_t i = 0; i < result.integers.size(); ++i) {
    interruption_point();
    for (Index place = 0; place < std::ssize(sums); ++place) {
      add_shifted(result.integers[i], sums[place][i], (std::ssize(sums) - 1 - place) * bits,
                  scratch);
    }
  }
  return result;
}

bool add_rounded_down(ScaledIntegers& sum, ScaledIntegers terms) {
  const auto shift = static_cast<mp_bitcnt_t>(std::abs(terms.exponent - sum.exponent));
  bool exact = true;
  for (size_t i = 0; i < sum.integers.size(); ++i) {
    mpz_class& term = terms.integers[i];
    if (terms.exponent >= sum.exponent) {
      term <<= shift;
    } else {
      exact = exact && mpz_divisible_2exp_p(term.get_mpz_t(), shift) != 0;
      term >>= shift;
    }
    sum.integers[i] += term;
  }
  return exact;
}

}  // namespace kinkbound::proof
