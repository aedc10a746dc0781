#include "certify/bracket_history.hpp"

#include <algorithm>
#include <cmath>

namespace kinkbound {

void BracketHistory::note(double time, double lower, double upper) {
  constexpr double kLeastSpacing = 1.05;
  if (!moments_.empty()) {
    lower = std::max(lower, moments_.back().lower);
    upper = std::min(upper, moments_.back().upper);
  }
  if (moments_.size() >= 2 && time < kLeastSpacing * moments_[moments_.size() - 2].seconds) {
    moments_.pop_back();
  }
  moments_.push_back({time, lower, upper});
}

bool BracketHistory::upper_end_stopped(double now) const {
  // Of the logarithm of upper / lower.
  constexpr double kLeastShareOfTheGap = 0.05;
  if (moments_.empty() || !(moments_.front().seconds < now / 2) || moments_.back().lower == 0) {
    return false;
  }
  const auto after = std::ranges::upper_bound(moments_, now / 4, {}, &BracketAtTime::seconds);
  const double earlier = (after == moments_.begin() ? after : after - 1)->upper;
  const BracketAtTime& last = moments_.back();
  return std::log(earlier / last.upper) < kLeastShareOfTheGap * std::log(last.upper / last.lower);
}

}  // namespace kinkbound
