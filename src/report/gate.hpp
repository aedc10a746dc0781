#pragma once

#include "kinkbound/io.hpp"
#include "kinkbound/values.hpp"

namespace kinkbound::report {

/// A claim that `within` or `at_most` makes, and the verdict on it.
struct Gate {
  /// With `at_most`, the least is minus infinity.
  Limits limits;
  Verdict verdict;

  static Gate at_most(double limit, Verdict verdict) { return {{-HUGE_VAL, limit}, verdict}; }
};

}  // namespace kinkbound::report
