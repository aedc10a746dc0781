#pragma once

#include "kinkbound/matrix.hpp"

namespace kinkbound {

namespace proof {
class Checker;
class OuterBox;
}  // namespace proof

/// Two points of the domain.
struct Witness {
  Vector x;
  Vector y;
};

/// lower <= L <= upper, in real arithmetic, for the float64 weights. Only the checker makes one.
class Bracket {
 public:
  [[nodiscard]] double lower() const { return lower_; }
  [[nodiscard]] double upper() const { return upper_; }
  /// The exact slope between these points is at least `lower`. They are equal only if `lower` is 0,
  /// as in a domain that holds one float64 point.
  [[nodiscard]] const Witness& witness() const { return witness_; }
  /// Whether `upper` rests on a randomised test, as on a wide network. The chance that such tests
  /// pass any false claim, in the whole life of the process, is under `kErrorProbability`.
  [[nodiscard]] bool randomised() const { return randomised_; }
  static constexpr double kErrorProbability = 0x1p-64;

 private:
  friend class proof::Checker;
  friend class proof::OuterBox;
  /// Throws std::logic_error unless 0 <= lower <= upper, and both are finite.
  Bracket(double lower, double upper, Witness witness);

  double lower_;
  double upper_;
  Witness witness_;
  bool randomised_ = false;
};

}  // namespace kinkbound
