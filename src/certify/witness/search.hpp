// The search for a steep pair of points. Heuristic: the checker proves the slope of what it finds.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "base/blas.hpp"
#include "kinkbound/bracket.hpp"
#include "model/ridge_form.hpp"

namespace kinkbound {

/// One thread at a time may use a search.
class WitnessSearch {
 public:
  /// Keeps a reference to `form`.
  WitnessSearch(const RidgeForm& form, Norm norm, Metric metric, std::uint64_t seed);
  ~WitnessSearch();
  WitnessSearch(const WitnessSearch&) = delete;
  WitnessSearch& operator=(const WitnessSearch&) = delete;

  /// Directions from the relaxation in the 2-norm: outputs x k, and free inputs x k. For a normal
  /// vector g, the signs of <outputs_j, p g> <rows_j, q g> make a good pattern. Optional.
  void hint(const FloatMatrix& p, const FloatMatrix& q);

  /// One round, deterministic and bounded by work; later rounds do more. Ends early once
  /// slope() >= enough, or once stop() is true.
  void explore(double enough, const std::function<bool()>& stop);

  /// Tries a point in a promising cell. True if the best pair improved.
  bool offer(const Vector& point);

  /// An estimate for pair() that errs low, in the form's scale (without 2^exponent).
  [[nodiscard]] double slope() const;
  /// Two points of the domain over the free inputs, distinct if it holds two float64 points.
  [[nodiscard]] const Witness& pair() const;

 private:
  class Rounds;
  std::unique_ptr<Rounds> rounds_;
};

}  // namespace kinkbound
