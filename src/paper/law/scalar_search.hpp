// Searches in one variable. They only propose: a poor search weakens a floor, and cannot falsify
// it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numbers>

namespace kinkbound::law {

struct Peak {
  double at;
  double value;
};

/// The best point seen among `intervals` equal steps over [from, to], and in `steps` of golden
/// section around the best of them.
template <typename Function>
Peak highest_point(const Function& function, double from, double to, int intervals, int steps) {
  Peak best{from, function(from)};
  const auto visit = [&](double at) {
    const Peak point{at, function(at)};
    best = point.value > best.value ? point : best;
    return point;
  };
  const double spacing = (to - from) / intervals;
  for (int i = 1; i <= intervals; ++i) {
    visit(from + i * spacing);
  }
  constexpr double kShare = std::numbers::phi - 1;
  double low = std::max(from, best.at - spacing);
  double high = std::min(to, best.at + spacing);
  Peak left = visit(high - kShare * (high - low));
  Peak right = visit(low + kShare * (high - low));
  for (int i = 0; i < steps; ++i) {
    if (left.value >= right.value) {
      high = right.at;
      right = left;
      left = visit(high - kShare * (high - low));
    } else {
      low = left.at;
      left = right;
      right = visit(low + kShare * (high - low));
    }
  }
  return best;
}

/// Bisects from `good` towards `bad`. Returns `good`, or a point at which `holds` was true.
template <typename Predicate>
double last_good_point(const Predicate& holds, double good, double bad, int steps) {
  for (int i = 0; i < steps; ++i) {
    const double middle = (good + bad) / 2;
    (holds(middle) ? good : bad) = middle;
  }
  return good;
}

/// A number in (no, yes] at which `holds` turns true, given that it is false at `no` and true at
/// `yes`. Neither end is evaluated.
template <typename Predicate>
std::int64_t first_true_count(const Predicate& holds, std::int64_t no, std::int64_t yes) {
  while (yes - no > 1) {
    const std::int64_t middle = no + (yes - no) / 2;
    (holds(middle) ? yes : no) = middle;
  }
  return yes;
}

}  // namespace kinkbound::law
