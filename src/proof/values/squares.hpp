// Bounds a goal by completing squares, which is back-substitution with a quadratic function.
//
// Going from the last variable v to the first, add y (source^2 - v^2) and then the square
// p (v - m / p)^2, where 2 m v holds the products of v with earlier variables. Neither is negative,
// and with y = p + (the coefficient of v^2), v is gone. So any positive *pivots* p prove a bound.
// The best are those of the semidefinite relaxation (Raghunathan et al., 2018).
//
// Tilts strengthen it. On a unit with a kink, weight * (|z| - slope * z) is added to the goal. On
// its partner, the slope q changes the variable to |z'| - (1 - q) |z|, with the source
// z' - (1 - q) z. That ties the two to the same side of their kinks.
#pragma once

#include "proof/tree/claim.hpp"
#include "proof/values/square_form.hpp"

namespace kinkbound::proof {

/// A stored claim, or the search, which chooses each as it is needed. All is in the form's sizes.
class Pivots {
 public:
  Pivots() = default;
  Pivots(const Pivots&) = delete;
  Pivots& operator=(const Pivots&) = delete;
  virtual ~Pivots() = default;

  /// While the last stage is taken out, the function is a quadratic in these rows of variables.
  virtual void begin(const Matrix& /*rows*/) {}
  /// `products` is m: in the last stage over those rows, and then over the variables. `own` is
  /// the coefficient of its square.
  virtual double pivot(Index variable, std::span<const double> products, double own) = 0;
  /// When only the inputs are left, in the lower triangle of `quadratic`. Returns the multiplier of
  /// radius^2 - |t|^2, which only a round region may use.
  virtual double reach_inputs(View<const double> quadratic) = 0;
};

/// On the raw value of the goal, with the claim's tilts. It is infinite once the problem's `stop`
/// is true. Writes the claim's multipliers: for each variable's name, its pivot over the square of
/// its size, and after all units that of the ball.
double bound_by_squares(const ValueProblem& problem, const SquareForm& form, Index goal,
                        Pivots& pivots, Claim& claim);

/// The same from a whole claim.
double bound_by_squares(const ValueProblem& problem, const Ranges& ranges,
                        std::span<const Interval> box, Index goal, const Claim& claim);

}  // namespace kinkbound::proof
