// The search for a steep pair of points. Heuristic: the checker proves the slope of what it finds.
#pragma once

#include <functional>

#include "kinkbound/bracket.hpp"

namespace kinkbound {

/// One thread at a time may use a search. Points cover the free inputs, and slopes are in the
/// trees' scale.
class WitnessSearch {
 public:
  WitnessSearch() = default;
  WitnessSearch(const WitnessSearch&) = delete;
  WitnessSearch& operator=(const WitnessSearch&) = delete;
  virtual ~WitnessSearch() = default;

  /// One round, deterministic and bounded by work; later rounds do more. Ends early once
  /// slope() >= enough, or once stop() is true.
  virtual void explore(double enough, const std::function<bool()>& stop) = 0;
  /// Tries a point in a promising cell. True if the best pair improved.
  virtual bool offer(const Vector& point) = 0;

  /// As many multiplications as take the time of the next round.
  [[nodiscard]] virtual double round_work() const = 0;
  /// An estimate for pair() that errs low.
  [[nodiscard]] virtual double slope() const = 0;
  /// Two points of the domain, distinct if it holds two float64 points.
  [[nodiscard]] virtual const Witness& pair() const = 0;
};

}  // namespace kinkbound
