#pragma once

#include "certify/ridge/witness/jacobian_norm.hpp"
#include "certify/ridge/witness/search_frame.hpp"

namespace kinkbound::witness {

/// The value of a cell, kept up as its sides flip. With p held it is the dual norm of the gradient
/// J' p. Kinks are numbered as the frame has them: each ridge's first, and then the later ones.
class IncrementalGradient {
 public:
  /// `sides` has +-1 for each kink, and may be longer.
  IncrementalGradient(const SearchProblem& problem, const SearchFrame& frame, const Vector& sides,
                      Vector p);

  /// Lets p follow the cell, and clears piled-up rounding.
  void turn(const Vector& sides);
  /// Changes a gradient for a move to this side of a kink, and returns its value.
  double cross(Index kink, double side, Vector& gradient) const;
  /// For each kink, what crossing it upwards adds to the value, to first order.
  [[nodiscard]] Vector worth(const Vector& gradient) const;

  [[nodiscard]] Index kinks() const { return pulls_.size(); }
  /// As of the last turn.
  [[nodiscard]] const Vector& gradient() const { return gradient_; }
  [[nodiscard]] double value(const Vector& gradient) const;

 private:
  [[nodiscard]] Index ridge_of(Index kink) const;
  [[nodiscard]] double half_jump(Index kink) const;

  const SearchProblem& problem_;
  const SearchFrame& frame_;
  Vector p_;
  Vector pulls_;  ///< the multiple of its row that crossing a kink upwards adds to the gradient
  Vector gradient_;
};

/// How a search by simulated annealing cools.
struct Cooling {
  int steps;
  /// Temperatures, relative to what crossing a kink typically changes.
  double first;
  double last;

  [[nodiscard]] double at(int step) const { return first + (last - first) * step / steps; }
};

}  // namespace kinkbound::witness
