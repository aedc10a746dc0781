#include "report/bounds.hpp"

#include <fmt/core.h>
#include <mpfr.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "base/number.hpp"
#include "model/exact.hpp"

namespace kinkbound::report {
namespace {

constexpr int kUsualDigits = 6;
constexpr int kMostDigits = std::numeric_limits<double>::max_digits10;

std::string directed_decimal(double value, int digits, mpfr_rnd_t direction) {
  mpfr_t exact;
  mpfr_init2(exact, std::numeric_limits<double>::digits);
  mpfr_set_d(exact, value, direction);
  std::array<char, 32> text{};
  mpfr_snprintf(text.data(), text.size(), "%.*R*g", std::clamp(digits, 1, kMostDigits), direction,
                exact);
  mpfr_clear(exact);
  return text.data();
}

int digits_to_show(std::optional<double> gap) {
  if (!gap || *gap <= 0) {
    return kUsualDigits;
  }
  return std::clamp(2 - static_cast<int>(std::floor(std::log10(*gap))), kUsualDigits, kMostDigits);
}

}  // namespace

std::string decimal_down(double value, int digits) {
  return directed_decimal(value, digits, MPFR_RNDD);
}

std::string decimal_up(double value, int digits) {
  return directed_decimal(value, digits, MPFR_RNDU);
}

std::optional<double> relative_gap(double lower, double upper) {
  if (lower == upper) {
    return 0;
  }
  if (lower <= 0 || !std::isfinite(upper)) {
    return std::nullopt;
  }
  const double gap = round_up(Rational(upper) / Rational(lower) - 1);
  return std::isfinite(gap) ? std::optional(gap) : std::nullopt;
}

std::string interval_text(double lower, double upper, std::optional<double> limit) {
  int digits = digits_to_show(relative_gap(lower, upper));
  const auto misleads = [&](double end, const std::string& text) {
    return limit && (end <= *limit) != (parse_number(text).value_or(end) <= *limit);
  };
  while (digits < kMostDigits && (misleads(lower, decimal_down(lower, digits)) ||
                                  misleads(upper, decimal_up(upper, digits)))) {
    ++digits;
  }
  return fmt::format("{} <= L <= {}", decimal_down(lower, digits), decimal_up(upper, digits));
}

std::string gap_text(double lower, double upper) {
  const std::optional<double> gap = relative_gap(lower, upper);
  if (!gap || *gap > 1000) {
    return "gap open";
  }
  if (*gap == 0) {
    return "exact";
  }
  const double percent = round_up(Rational(*gap) * 100);
  return fmt::format(
      "gap {}%", percent < 10 ? decimal_up(percent, 2) : fmt::format("{:.0f}", std::ceil(percent)));
}

}  // namespace kinkbound::report
