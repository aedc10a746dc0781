// A graph as a sum of ReLUs. A piecewise-linear activation with breakpoints b and slopes s is
//
//   value + s[0] (u - b[0]) + the sum of (s[k + 1] - s[k]) relu(u - b[k]),
//
// and each of those ReLUs is a *kink*. A smooth unit counts as one kink that is always open.
#pragma once

#include <span>

#include "proof/graph/problem.hpp"

namespace kinkbound::proof {

/// What is known of a kink's u - b almost everywhere on a region: at most 0, at least 0, or
/// neither. The first two are the sides of a cut.
enum class KinkSide : std::uint8_t { off, on, open };

/// Under the sizes that the fold accepts, this share of an absolute value pays for all underflow.
constexpr double kLeastAbsoluteValue = 1e-160;
constexpr double kLargestAbsoluteValue = 1e100;

/// The entries of one row of a step.
void list_row(const LinearOperator& step, Index row,
              std::vector<SparseRows<double>::Entry>& entries);

class Kinks {
 public:
  explicit Kinks(const GraphProblem& problem);

  [[nodiscard]] const GraphProblem& problem() const { return problem_; }
  [[nodiscard]] Index count() const { return first_.back(); }
  /// A unit's kinks are numbered from here, up to the next unit's.
  [[nodiscard]] Index first(Index unit) const { return first_[unit]; }

  /// At least the sum of all entries of the scaled Jacobian, once every weight and every term of
  /// the sum above is made absolute. It is 0 only if the Jacobian is.
  [[nodiscard]] double absolute_jacobian(std::span<const KinkSide> sides) const;
  /// The piece of a unit's activation that holds, or -1 if one of its kinks is open. Kinks whose
  /// sides contradict each other leave a region no volume, so that any piece will do.
  [[nodiscard]] Index piece(Index unit, std::span<const KinkSide> sides) const;

 private:
  const GraphProblem& problem_;
  std::vector<std::int32_t> first_{0};
};

/// The kinks' sides along a path of splits.
class KinkPath {
 public:
  explicit KinkPath(Index kinks) : sides_(kinks, KinkSide::open), depths_(kinks) {}

  [[nodiscard]] std::span<const KinkSide> sides() const { return sides_; }
  [[nodiscard]] KinkSide operator[](Index kink) const { return sides_[kink]; }
  /// The depth at which a kink was fixed.
  [[nodiscard]] std::int32_t depth_of(Index kink) const { return depths_[kink]; }
  /// Differs between any two regions that have been at this depth. -1 beyond the path.
  [[nodiscard]] std::int64_t stamp(std::int32_t depth) const {
    return depth < std::ssize(steps_) ? steps_[depth].stamp : -1;
  }

  /// The kink must be open.
  void fix(Index kink, KinkSide side) {
    sides_[kink] = side;
    depths_[kink] = static_cast<std::int32_t>(steps_.size() - 1);
    trail_.push_back(static_cast<std::int32_t>(kink));
  }
  void descend() { steps_.push_back({++last_stamp_, trail_.size()}); }
  void ascend() {
    for (; trail_.size() > steps_.back().trail_size; trail_.pop_back()) {
      sides_[trail_.back()] = KinkSide::open;
    }
    steps_.pop_back();
  }

 private:
  struct Step {
    std::int64_t stamp;
    size_t trail_size;
  };

  std::vector<KinkSide> sides_;
  std::vector<std::int32_t> depths_;
  std::vector<std::int32_t> trail_;
  std::vector<Step> steps_{{0, 0}};
  std::int64_t last_stamp_ = 0;
};

}  // namespace kinkbound::proof
