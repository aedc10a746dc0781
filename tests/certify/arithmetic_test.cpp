// Where float64 cannot carry a proof, there is an error and no bracket.
#include <gtest/gtest.h>

#include <cfenv>
#ifdef __SSE2__
#include <xmmintrin.h>
#endif

#include "kinkbound/error.hpp"
#include "support/brackets.hpp"
#include "support/networks.hpp"

namespace kinkbound::support {
namespace {

/// The kinks of these two units are all but equal, and the slope between them is 2.
Network hairline_wedge(double second_weight) {
  return make_network(Matrix{{2, second_weight}, {2, std::nextafter(second_weight, 0)}},
                      Vector::Zero(2), Matrix{{1, -1}});
}

TEST(Arithmetic, RowsThatDifferInTheirLastBitAreNeverMerged) {
  CertifyOptions options;
  options.quick = true;
  for (int exponent = -1074; exponent < -1010; ++exponent) {
    try {
      EXPECT_GE(certify(hairline_wedge(std::ldexp(1.0, exponent)), options).bracket.upper(), 2);
    } catch (const InputError&) {
      EXPECT_LE(exponent, -1021);
    }
  }
}

TEST(Arithmetic, DirectedRoundingIsRefused) {
  std::fesetround(FE_UPWARD);
  EXPECT_THROW(certify(hairline_wedge(1)), InputError);
  std::fesetround(FE_TONEAREST);
}

#ifdef __SSE2__
TEST(Arithmetic, DirectedRoundingOfSseAloneIsRefused) {
  const unsigned usual = _mm_getcsr();
  for (const unsigned mode : {0x2000U, 0x4000U, 0x6000U}) {
    _mm_setcsr(usual | mode);
    EXPECT_THROW(certify(hairline_wedge(1)), InputError);
    _mm_setcsr(usual);
  }
}

TEST(Arithmetic, FlushingToZeroIsRefused) {
  const unsigned usual = _mm_getcsr();
  for (const unsigned flush : {0x8000U, 0x40U}) {
    _mm_setcsr(usual | flush);
    EXPECT_THROW(certify(hairline_wedge(1)), InputError);
    _mm_setcsr(usual);
  }
}
#endif

}  // namespace
}  // namespace kinkbound::support
