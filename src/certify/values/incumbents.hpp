// The best point found for each goal, by projected gradient ascent, and the bound at which each
// goal is settled. Nothing here is proved.
#pragma once

#include <atomic>
#include <mutex>

#include "base/random.hpp"
#include "model/pass.hpp"
#include "proof/values/problem.hpp"

namespace kinkbound {

/// The bound that settles each goal, given the best values found for all. None may fall as those
/// rise. It is infinite where no bound is wanted.
using ValueTarget = std::function<Vector(const Vector& found)>;

/// Any thread may use it, each with its own pass.
class ValueIncumbents {
 public:
  ValueIncumbents(const proof::ValueProblem& problem, ValueTarget target);

  /// Moves the point into the region, and returns whether it is clearly the best yet for `goal`.
  bool offer(GraphPass& pass, const Vector& point, Index goal);
  /// Ascends from each row of `points` for its goal. The first step has this share of the region's
  /// width, and the last is far shorter.
  void climb(GraphPass& pass, Matrix points, std::span<const Index> goals, int steps,
             double first_step, const std::function<bool()>& stop);
  /// Moves a few coordinates of each of `size` points at random, and keeps the better points.
  void evolve(GraphPass& pass, Index goal, Index size, Random& random,
              const std::function<bool()>& stop);
  [[nodiscard]] Vector middle() const;
  [[nodiscard]] Vector random_point(Random& random) const;

  /// These two are raw values.
  [[nodiscard]] double found(Index goal) const { return found_[goal]; }
  [[nodiscard]] double settled(Index goal) const { return settled_[goal]; }
  /// In the search's coordinates. No other thread may be at work.
  [[nodiscard]] Vector point(Index goal) const { return points_.row(goal).transpose(); }

 private:
  void note(const Matrix& points, const Matrix& outputs);
  [[nodiscard]] double raw_bound_for(Index goal, double wanted) const;
  void step_along(double* point, const double* gradient, double share) const;

  const proof::ValueProblem& problem_;
  ValueTarget target_;
  std::mutex mutex_;
  Matrix points_;
  std::vector<std::atomic<double>> found_;
  std::vector<std::atomic<double>> settled_;
};

}  // namespace kinkbound
