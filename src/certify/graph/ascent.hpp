// Gradient ascent on p' J(x) q for a batch of points at once, by graduated optimisation: each step
// in a slope is smoothed, and the smoothing is lowered slowly. The power method moves p and q.
#pragma once

#include <functional>
#include <memory>

#include "base/random.hpp"
#include "proof/graph/back_substitution.hpp"

namespace kinkbound {

struct Candidate {
  /// An estimate of the Jacobian's norm at the point.
  double slope;
  /// In the ascent's own coordinates.
  Vector place;
  /// The output direction p.
  Vector output;
};

struct AscentSchedule {
  int steps;
  /// Each falls geometrically from the first to the second. Both are shares of the typical change
  /// of a pre-activation, or of an input.
  std::pair<double, double> smoothing;
  std::pair<double, double> step_size;
};

class BatchedAscent {
 public:
  /// `problem` must outlive it. On the sphere, `problem` has the ball inside it.
  static std::unique_ptr<BatchedAscent> make(const proof::GraphProblem& problem,
                                             const proof::Ranges& ranges, bool on_sphere,
                                             Random& random);
  BatchedAscent() = default;
  BatchedAscent(const BatchedAscent&) = delete;
  BatchedAscent& operator=(const BatchedAscent&) = delete;
  virtual ~BatchedAscent() = default;

  [[nodiscard]] virtual Index width() const = 0;
  /// The multiplications of one step.
  [[nodiscard]] virtual double step_work() const = 0;
  /// A batch of random points, on R^d at many scales. Their output directions mix the columns of
  /// `outputs`, if it has any.
  virtual std::vector<Candidate> random_starts(const FloatMatrix& outputs, Random& random) = 0;
  /// Sets their slopes and output directions. There must be `width` of them.
  virtual void measure(std::vector<Candidate>& batch) = 0;
  /// Replaces each by the steepest point that its climb met.
  virtual void climb(std::vector<Candidate>& batch, const AscentSchedule& schedule,
                     const std::function<bool()>& stop) = 0;
  /// Adds noise of this share of a typical input.
  virtual void shake(Candidate& candidate, double share, Random& random) const = 0;
  /// Over the free inputs.
  [[nodiscard]] virtual Vector point_of(const Candidate& candidate) const = 0;
};

}  // namespace kinkbound
