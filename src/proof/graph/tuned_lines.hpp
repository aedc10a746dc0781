// Lines for smooth units that each combination of a back-substitution chooses for itself, as in
// alpha-CROWN (Xu et al., 2021).
//
// A unit has a fan of lines on each side, and a combination mixes two neighbours. Any mix of valid
// lines is valid, so the choice needs no proof, and only its rounding is paid for.
#pragma once

#include <array>

#include "proof/graph/problem.hpp"
#include "proof/graph/unit_bounds.hpp"

namespace kinkbound::proof {

/// The lines of one node.
class TunedLines {
 public:
  /// Starts `width` combinations at the units' own lines. False if no unit has a choice.
  bool start(const GraphNode& node, const UnitBounds* units, Index width);
  /// Turns coefficients of the units' values into those of their pre-activations. Adds what is left
  /// of each upper bound to `offsets`, and the sizes of its terms to `sizes`.
  void substitute(double* rows, double* offsets, double* sizes);
  /// Turns pre-activations into the values on the lines that were last used, and moves each mix
  /// towards the line that is tightest there, by at most this share of the fan.
  void follow(double* rows, double share);

 private:
  static constexpr int kLines = 13;
  struct Fan {
    /// The range that the lines were made for.
    Interval range{1, 0};
    /// The lower and the upper lines, in the order of the places where they are nearest.
    std::array<std::array<Line, kLines>, 2> lines{};
  };
  struct Choice {
    /// For each side, from 0 to kLines - 1.
    std::array<float, 2> places;
    int side;
  };

  static Fan make_fan(const Activation& activation, const UnitBounds& unit);
  static Line mix(const Fan& fan, const Choice& choice);

  Index width_ = 0;
  std::vector<Fan> fans_;
  std::vector<Choice> choices_;
};

}  // namespace kinkbound::proof
