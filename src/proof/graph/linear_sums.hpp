// The arithmetic of all linear bounds, and the one analysis of their rounding.
//
// A node has the pre-activation z = b w + (the sum of A v over its sources), and its
// `absolute_sums` S are at least |b| w + (the sum of |A| |v|) on the region, so that |z| <= S. A
// bound is
//
//     (the sum of <c, v> over some nodes) + bias w + offset + error,
//
// where c, the bias and the offset are the very floats that were computed. Three steps rewrite it.
// In each, g is the relative error of its own sums, in any order, with or without fused products.
//
// 1. A value gives way to a line, c v <= c (k z + o). Rounding d = c k costs at most g |d| S, and
//    adding c o to the offset costs g |c o|. A value whose two lines are 0 is 0, and is left out.
// 2. A seed adds a weight to d. That costs g (|d| + |weight|) S, for the d of step 1.
// 3. <d, z> becomes <d, b> w + (the sum of <A' d, v>). A source's coefficient is one sum over all
//    its readers, and is off by g times the sum of their |A|' |d|. Times |v|, and with the bias's
//    own error, that is at most g <|d|, S> for each reader.
//
// So each costs a share of one total, the *size*: the sum of all |d| S, |weight| S and |c o|. On
// its way through the three steps a term is rounded fewer times than `longest_chain` / 2 and the
// number of seeds together, and the share is the `chain_error` of that.
//
// A product that underflows is off by 2^-1074 instead, times the value or the pre-activation that
// it multiplies. `GraphProblem::underflow` times 1 + (the largest S) is more than all of those.
// A coefficient that overflows is infinite or NaN from then on. It enters the size, or at the input
// the size of the maximum, so the bound is infinite or NaN, and proves nothing.
#pragma once

#include "base/narrow.hpp"
#include "proof/graph/input_set.hpp"
#include "proof/graph/unit_bounds.hpp"

namespace kinkbound::proof {

/// Room for numbers that starts at a cache line, so that no vector of them straddles two.
class LaneBuffer {
 public:
  /// Keeps those that it has.
  double* reserve(Index count) {
    lines_.resize(larger(std::ssize(lines_), padded(count) / kLanes));
    return data();
  }
  double* zeros(Index count) { return std::fill_n(reserve(count), count, 0.0) - count; }
  [[nodiscard]] double* data() { return reinterpret_cast<double*>(lines_.data()); }
  [[nodiscard]] const double* data() const {
    return reinterpret_cast<const double*>(lines_.data());
  }

 private:
  struct alignas(64) CacheLine {
    double numbers[kLanes];
  };
  std::vector<CacheLine> lines_;
};

/// The coefficients of some entries of a node: a row for each, and a column for each bound.
struct CoefficientRows {
  double* rows;
  std::span<const std::int32_t> entries;
};

/// A node's biases and absolute sums.
struct NodeTerms {
  const double* bias;
  const double* absolute_sums;
};

/// For each bound, all of it but its coefficients.
class LinearSums {
 public:
  LinearSums(const GraphProblem& problem, double safety_factor)
      : problem_(problem), safety_factor_(safety_factor) {}

  /// Starts `width` bounds at 0. That must be a multiple of kLanes.
  void start(Index width);
  [[nodiscard]] Index width() const { return width_; }

  /// Step 1, unless `units` is null, and what step 3 adds beside the product with A'.
  void pass(CoefficientRows rows, const UnitBounds* units, NodeTerms terms);
  /// The same for one row, with the line that line_of(column, whether c > 0) gives.
  template <typename LineOf>
  [[gnu::always_inline]] void pass_row(double* row, double bias, double size, LineOf line_of);
  /// The same for a seed.
  void add_seed(Index column, double weight, double bias, double size) {
    biases()[column] += weight * bias;
    sizes()[column] += std::abs(weight) * size;
  }
  /// Step 1 with the ends of the values' intervals as lines, which leaves no coefficients.
  void end_at(CoefficientRows rows, const Interval* values);
  /// For another step 1, which adds to these two.
  [[nodiscard]] double* offsets() { return sums_.data() + width_; }
  [[nodiscard]] double* sizes() { return sums_.data() + 2 * width_; }

  /// Turns the sizes into errors, once only the input has coefficients. `largest_sum` is at least
  /// every absolute sum.
  void finish(Index seeds, double largest_sum);
  [[nodiscard]] double bias(Index column) const { return sums_.data()[column]; }
  [[nodiscard]] double offset(Index column) const { return sums_.data()[width_ + column]; }
  [[nodiscard]] double error(Index column) const { return sums_.data()[2 * width_ + column]; }
  [[nodiscard]] double safety_factor() const { return safety_factor_; }

  /// Writes at least each finished bound throughout `region`. It may be infinite or NaN.
  void find_maxima(CoefficientRows inputs, const InputSet& region, std::vector<double>& maxima);

 private:
  [[nodiscard]] double* biases() { return sums_.data(); }

  const GraphProblem& problem_;
  double safety_factor_;
  Index width_ = 0;
  LaneBuffer sums_;
  LaneBuffer scratch_;
};

template <typename LineOf>
inline void LinearSums::pass_row(double* row, double bias, double size, LineOf line_of) {
  const Index width = padded(width_);
  double* sums = sums_.data();
#pragma GCC ivdep
  for (Index c = 0; c < width; ++c) {
    const double given = row[c];
    const Line line = line_of(c, given > 0);
    // An offset may be infinite.
    const double offset = given * (given == 0 ? 0 : line.offset);
    const double passed = row[c] = given * line.slope;
    sums[c] += passed * bias;
    sums[width + c] += offset;
    sums[2 * width + c] += std::abs(offset) + std::abs(passed) * size;
  }
}

}  // namespace kinkbound::proof
