// Lines that each combination of a back-substitution chooses for itself, as in alpha-CROWN (Xu et
// al., 2021).
//
// A unit has a fan of lines on each side, and a combination mixes two neighbours. Any mix of valid
// lines is valid, so the choice needs no proof, and only its rounding is paid for.
#pragma once

#include "proof/graph/linear_sums.hpp"

namespace kinkbound::proof {

/// The lines of one node.
class TunedLines {
 public:
  /// Starts `width` combinations at the lines of `units`, which must outlive their use. All later
  /// rows must be of these entries. Piecewise-linear units have a choice only with `kinks`.
  void start(const GraphNode& node, const UnitBounds* units, std::span<const std::int32_t> entries,
             Index width, bool kinks);
  [[nodiscard]] bool has_choices() const { return tuned_rows_ > 0; }
  /// As LinearSums::pass.
  void pass(LinearSums& sums, CoefficientRows block, NodeTerms terms);
  /// Turns pre-activations into the values on the lines that were last used, and moves each mix
  /// towards the line that is tightest there, by at most this share of the fan.
  void follow(CoefficientRows block, double share);

 private:
  const UnitBounds* units_ = nullptr;
  Index width_ = 0;
  /// For each entry. They are kept for as long as its range stays.
  std::vector<LineFan> fans_;
  /// For each row, its fan, or null if it has no choice.
  std::vector<const LineFan*> row_fans_;
  Index tuned_rows_ = 0;
  LaneBuffer choices_;
};

}  // namespace kinkbound::proof
