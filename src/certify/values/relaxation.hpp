// The linear relaxation of a goal on one part of the region, with its stable units folded away. Its
// variables are the free inputs, and then the values of the units that are not stable. It stays
// valid on every smaller part. Nothing here is trusted.
#pragma once

#include <array>

#include "proof/values/checker.hpp"

namespace kinkbound {

class FoldedGoal {
 public:
  /// A unit that is not stable, or that a split has cut.
  struct Unit {
    Index unit;
    const Activation* activation;
    /// Of its value, or 0 if it was stable.
    Index column;
  };

  /// Null if it would be too large.
  static std::shared_ptr<const FoldedGoal> make(const proof::ValueProblem& problem,
                                                proof::ValueChecker& checker, Index goal);

  [[nodiscard]] Index variables() const { return variable_count; }
  [[nodiscard]] static Index row_of_unit(Index place) { return 1 + place; }
  /// The difference of the pre-activations. That of the values is in the next row.
  [[nodiscard]] Index row_of_pair(Index place) const { return 1 + std::ssize(units) + 2 * place; }

  std::vector<Index> inputs;
  std::vector<Unit> units;
  std::vector<const proof::UnitPair*> pairs;
  Index variable_count = 0;
  /// Row 0 is the goal. Column 0 holds the constants, and the columns end in zeros.
  Matrix rows;

 private:
  void fold(const proof::ValueProblem& problem, proof::ValueChecker& checker, Index goal);
};

/// A solver's bound, the point of the relaxation where it is reached, and its multipliers.
struct RelaxedSolution {
  /// The bound uses `of_value` * value <= `of_sum` * pre-activation + a constant.
  struct Entry {
    double of_value = 0;
    double of_sum = 0;
    double value = 0;
    double sum = 0;
  };

  double bound = 0;
  Vector point;
  /// One for each of the folded goal's.
  std::vector<Entry> units;
  std::vector<Entry> pairs;
};

void write_tilts(const FoldedGoal& folded, const RelaxedSolution& solution,
                 const proof::Ranges& ranges, proof::Claim& claim);

/// Lines on one side of a unit. If there are two, any mean of them may be the best.
struct SideLines {
  std::array<proof::Line, 3> lines;
  int count = 1;
};
/// Those below, and those above.
std::array<SideLines, 2> side_lines(const Activation& activation, const proof::UnitBounds& bounds);

}  // namespace kinkbound
