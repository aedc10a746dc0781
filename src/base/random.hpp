#pragma once

#include <Random123/philox.h>

#include <cmath>
#include <cstdint>
#include <numbers>

namespace kinkbound {

/// A counter-based stream: the same numbers for one seed and stream, on any thread.
class Random {
 public:
  explicit Random(std::uint64_t seed, std::uint64_t stream = 0)
      : key_{{seed}}, counter_{{0, stream}} {}

  std::uint64_t bits() {
    ++counter_[0];
    return r123::Philox2x64()(counter_, key_)[0];
  }
  /// In (0, 1).
  double uniform() { return (static_cast<double>(bits() >> 12) + 0.5) * 0x1p-52; }
  /// From 0 to count - 1.
  std::int64_t below(std::int64_t count) {
    return static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(count));
  }
  double normal() {
    has_spare_ = !has_spare_;
    if (!has_spare_) {
      return spare_;
    }
    const double radius = std::sqrt(-2 * std::log(uniform()));
    const double angle = 2 * std::numbers::pi * uniform();
    spare_ = radius * std::sin(angle);
    return radius * std::cos(angle);
  }
  /// Fills a matrix or vector with standard normal numbers.
  template <typename Dense>
  void fill_normal(Dense& dense) {
    for (decltype(dense.size()) i = 0; i < dense.size(); ++i) {
      dense.data()[i] = static_cast<typename Dense::value_type>(normal());
    }
  }

 private:
  r123::Philox2x64::key_type key_;
  r123::Philox2x64::ctr_type counter_;
  double spare_ = 0;
  bool has_spare_ = false;
};

}  // namespace kinkbound
