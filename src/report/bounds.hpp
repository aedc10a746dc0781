// Bounds in decimal. Each is rounded outwards, so that what is printed is still proved.
#pragma once

#include <optional>
#include <string>

namespace kinkbound::report {

/// The nearest decimal of `digits` significant digits that is not above `value`, or not below it.
std::string decimal_down(double value, int digits = 6);
std::string decimal_up(double value, int digits = 6);

/// upper / lower - 1, rounded up. None if that is not finite.
std::optional<double> relative_gap(double lower, double upper);

/// "44.5991 <= L <= 44.6046", with enough digits to show the gap, and to show on which side of
/// `limit` each end lies.
std::string interval_text(double lower, double upper, std::optional<double> limit = {});

/// "gap 0.013%", "exact" or "gap open".
std::string gap_text(double lower, double upper);

}  // namespace kinkbound::report
