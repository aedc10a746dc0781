// Gradient ascent on p' J(x) q for a batch of points at once, by graduated optimisation: each step
// in a slope is smoothed, and the smoothing is lowered slowly. The power method moves p and q.
#pragma once

#include <memory>

#include "base/random.hpp"
#include "proof/graph/back_substitution.hpp"

namespace kinkbound {

struct Candidate {
  /// An estimate of the Jacobian's norm at the point.
  double slope = 0;
  /// In the ascent's own coordinates.
  Vector place;
  /// The output direction p.
  Vector output;
  /// A factor on the smoothing of its climb. The best one differs widely from box to box.
  double warmth = 1;
  /// The share of the hot phase that its climb skips.
  double head_start = 0;
  /// Which fresh start it descends from.
  std::int64_t line = 0;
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
  /// A random point, on R^d at one of many scales. Its output direction mixes the columns of
  /// `outputs`, if that has any.
  virtual Candidate random_start(const FloatMatrix& outputs, Random& random) const = 0;
  /// Gives `candidate` about the distance from the origin and the warmth that `parent` has.
  virtual void take_after(Candidate& candidate, const Candidate& parent, Random& random) const = 0;
  /// Over the free inputs.
  [[nodiscard]] virtual Vector point_of(const Candidate& candidate) const = 0;

  /// Starts a climb from `width` points.
  virtual void begin(std::vector<Candidate> batch, int steps) = 0;
  [[nodiscard]] virtual bool climbing() const = 0;
  virtual void step() = 0;
  /// Takes the slopes where the points are now. The late steps of a climb do so themselves.
  virtual void measure() = 0;
  /// The steepest point at which each has been measured.
  [[nodiscard]] virtual const std::vector<Candidate>& steepest() const = 0;
};

}  // namespace kinkbound
