#include "proof/graph/randomised.hpp"

#include <sys/random.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <mutex>
#include <system_error>

#include "base/large_matrix.hpp"
#include "base/narrow.hpp"
#include "base/simd.hpp"
#include "kinkbound/bracket.hpp"

namespace kinkbound::proof {
namespace {

using PerLane = std::array<double, kLanes>;

/// Sets each entry to an odd multiple of 2^-32 in (-1, 1), all equally likely.
void draw_from_the_system(Matrix& rows) {
  // The most that one call never cuts short.
  constexpr Index kNumbersPerCall = 64;
  std::array<std::int32_t, kNumbersPerCall> numbers{};
  for (Index first = 0; first < rows.size(); first += kNumbersPerCall) {
    if (getentropy(numbers.data(), sizeof numbers) != 0) {
      throw std::system_error(errno, std::generic_category(), "the system gives no random bytes");
    }
    for (Index k = 0; k < smaller(kNumbersPerCall, rows.size() - first); ++k) {
      rows.data()[first + k] = (2.0 * numbers[k] + 1) * 0x1p-32;
    }
  }
}

/// A random vector's part along any one direction is this small with a chance of at most the eighth
/// root of 2^-64 / (k (k + 1)), for the k-th test. Those chances add up to 2^-64.
double small_part(double test, Index size) {
  const double chance = std::pow(Bracket::kErrorProbability / (test * (test + 1)), 1.0 / kLanes);
  return 0.7 * chance - std::sqrt(static_cast<double>(size)) * 0x1p-32;
}

/// Rows of the residual r, the direction p and the product M'M p.
struct GradientRows {
  Index count;
  double* r;
  double* p;
  const double* product;
};

KINKBOUND_VECTORISED PerLane curvatures(const GradientRows rows, const PerLane /*unused*/) {
  PerLane sums{};
  for (Index at = 0; at < rows.count * kLanes; at += kLanes) {
    for (Index k = 0; k < kLanes; ++k) {
      sums[k] += rows.p[at + k] * (rows.p[at + k] - rows.product[at + k]);
    }
  }
  return sums;
}

/// Returns the squared lengths, as the next does.
KINKBOUND_VECTORISED PerLane move_residuals(const GradientRows rows, const PerLane alpha) {
  PerLane sums{};
  for (Index at = 0; at < rows.count * kLanes; at += kLanes) {
#pragma GCC ivdep
    for (Index k = 0; k < kLanes; ++k) {
      const double r = rows.r[at + k] + alpha[k] * (rows.product[at + k] - rows.p[at + k]);
      rows.r[at + k] = r;
      sums[k] += r * r;
    }
  }
  return sums;
}

KINKBOUND_VECTORISED PerLane turn_directions(const GradientRows rows, const PerLane beta) {
  PerLane sums{};
  for (Index at = 0; at < rows.count * kLanes; at += kLanes) {
#pragma GCC ivdep
    for (Index k = 0; k < kLanes; ++k) {
      const double p = rows.r[at + k] + beta[k] * rows.p[at + k];
      rows.p[at + k] = p;
      sums[k] += p * p;
    }
  }
  return sums;
}

class NormTest {
 public:
  explicit NormTest(DeviationMap& map)
      : map_(map), sums_{Vector::Zero(map.size()), Vector::Zero(map.size())} {
    for (Matrix* rows : {&r_, &p_, &product_}) {
      set_zero(*rows, map.size(), kLanes);
    }
    draw_from_the_system(r_);
    r_squares_ = p_squares_ = on_all_rows(turn_directions, {});
  }

  /// Whether all residuals come to a length of at most `goal`.
  bool converges(double goal, const std::function<bool()>& stop) {
    for (int steps = 0; !(longest(r_squares_) <= goal); ++steps) {
      if (steps == kMostTestSteps || stop() || !step(goal)) {
        return false;
      }
    }
    return true;
  }

  /// At least what rounding has taken from any residual's part along the top singular vector.
  /// It ends the test, whose memory it needs.
  [[nodiscard]] double rounding() {
    r_ = p_ = product_ = Matrix();
    return (map_.rounding(sums_, weight_) + 0x1p-49 * updates_) * (1 + 0x1p-20);
  }

 private:
  [[nodiscard]] double length(double square) const {
    return std::sqrt(square + kUnderflow) * (1 + chain_error(map_.size()));
  }

  [[nodiscard]] double longest(const PerLane& squares) const {
    return length(largest_entry(Eigen::Map<const Vector>(squares.data(), kLanes)));
  }

  template <typename Pass>
  PerLane on_all_rows(const Pass& pass, const PerLane& factors) {
    PerLane total{};
    std::mutex mutex;
    parallel_passes(r_.rows(), r_.size(), [&](Index begin, Index end) {
      const PerLane sums = pass(
          GradientRows{end - begin, &r_(begin, 0), &p_(begin, 0), &product_(begin, 0)}, factors);
      const std::lock_guard lock(mutex);
      std::ranges::transform(total, sums, total.begin(), std::plus());
    });
    return total;
  }

  // The proof needs only that alpha and beta are not negative. A lane that has arrived stands
  // still.
  bool step(double goal) {
    map_.forward(p_, product_);
    map_.backward(product_);
    const PerLane curvature = on_all_rows(curvatures, {});
    PerLane alpha{};
    double weight = 1;
    for (Index k = 0; k < kLanes; ++k) {
      const bool arrived = length(r_squares_[k]) <= goal;
      if (!std::isfinite(curvature[k]) || (!arrived && curvature[k] <= 0)) {
        return false;
      }
      alpha[k] = arrived ? 0 : r_squares_[k] / curvature[k];
      weight = larger(weight, 1 + alpha[k]);
    }
    weight_ += weight;
    sums_.tangents += weight * map_.sizes().tangents;
    sums_.adjoints += weight * map_.sizes().adjoints;
    const PerLane before = std::exchange(r_squares_, on_all_rows(move_residuals, alpha));
    updates_ += longest(before) + longest(r_squares_) + (1 + weight) * longest(p_squares_);
    PerLane beta{};
    for (Index k = 0; k < kLanes; ++k) {
      beta[k] = alpha[k] == 0 ? 0 : r_squares_[k] / before[k];
    }
    p_squares_ = on_all_rows(turn_directions, beta);
    return true;
  }

  DeviationMap& map_;
  Matrix r_;
  Matrix p_;
  Matrix product_;
  PerLane r_squares_{};
  PerLane p_squares_{};
  /// Each step counts with the weight 1 + alpha, for the largest alpha.
  DeviationMap::Sizes sums_;
  double weight_ = 0;
  double updates_ = 0;
};

/// Half of the small part is for the residual and half for rounding, where the floors aim at half.
double room_for_rounding(double part, double safety_factor) { return part / 4 / safety_factor; }

}  // namespace

std::optional<DeviationMap> map_of_claim(const GraphProblem& problem, const Ranges& ranges,
                                         SliceRange slices, const Claim& claim,
                                         double safety_factor) {
  return DeviationMap::of(problem, ranges, slices, claim,
                          room_for_rounding(small_part(1, 0), safety_factor));
}

// If rounding outgrows its room, the test is made again with higher floors and new vectors.
double prove_randomised(const GraphProblem& problem, const Ranges& ranges, SliceRange slices,
                        const Claim& claim, double safety_factor) {
  constexpr int kMostAttempts = 6;
  static std::atomic<std::int64_t> tests = 0;
  double caution = 1;
  for (int attempt = 0; attempt < kMostAttempts && std::isfinite(caution); ++attempt) {
    const double part = small_part(static_cast<double>(++tests), problem.first_value.back());
    const double room = room_for_rounding(part, safety_factor);
    std::optional<DeviationMap> map =
        DeviationMap::of(problem, ranges, slices, claim, room / caution);
    if (!map) {
      break;
    }
    NormTest test(*map);
    if (!test.converges(part / 2, problem.stop)) {
      break;
    }
    const double rounding = test.rounding();
    if (safety_factor * rounding <= part / 2) {
      return claim.bound;
    }
    caution *= 2 * rounding / room;
  }
  return kUnproved;
}

}  // namespace kinkbound::proof
