// A graph and a question in float32, laid out for the kernel, and the kernel's entry points.
//
// The kernel is compiled once for each vector width, so nothing here may need a library whose
// inline functions do arithmetic: the linker could pick a copy that the processor cannot run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kinkbound/activation.hpp"

namespace kinkbound::proof::lanes {

using Size = std::ptrdiff_t;

constexpr int kMostInputs = 8;
constexpr int kMostOutputs = 32;
constexpr int kMostLanes = 16;
/// Dense products take this many rows at once, and add up this many columns before they store.
constexpr Size kRowsInATile = 4;
constexpr Size kColumnsInABlock = 32;
/// Radii are at least its inverse, and a box on which the sizes add up to more is not bounded.
constexpr float kLargestSize = 0x1p30F;

/// One linear step. Each weight is within u times its size of the true one.
struct Step {
  /// The first entry of the node that it reads, and the sizes of the matrix.
  Size source = 0;
  Size rows = 0;
  Size columns = 0;
  /// Dense: by tiles of rows, and within them by columns.
  std::vector<float> weights;
  std::vector<float> sizes;
  /// Sparse: where each row begins, with one more for the end, and each weight's column.
  std::vector<Size> starts;
  std::vector<Size> places;
};

using Shape = Activation::Kind;
/// Whether the kernel knows this smooth activation.
bool has_formulas(Shape shape);

/// An activation.
struct Curve {
  /// Near `at` the slope may turn or jump, between `low` and `high`. Elsewhere it is monotone.
  struct Turn {
    float at, low, high;
  };
  /// intercept + slope * z on a range that is inside [from, to].
  struct Piece {
    float from, to, slope, intercept;
  };

  Shape shape = Shape::piecewise_linear;
  std::vector<Turn> turns;
  /// ELU's alpha, or at least the size of the third derivative where no closed form is used.
  float parameter = 0;
  std::vector<Piece> pieces;
  /// For pieces: a value at z errs by under 8 u (steepest |z| + offset).
  float steepest = 0;
  float offset = 0;
};

struct Node {
  /// Entries are numbered through all nodes, each of which has whole tiles.
  Size first = 0;
  Size size = 0;
  std::vector<float> bias;
  std::vector<Step> steps;
  /// The transpose of each step, whose `source` is where its result goes.
  std::vector<Step> transposes;
  /// Into Plan::curves, for each entry. Empty if it has no units.
  std::vector<std::int32_t> curves;
  /// For each step, whether its source has a Hessian.
  std::vector<char> curved_sources;
  bool curved_sum = false;
  /// More roundings than one of its sums has.
  float roundings = 0;
};

enum class LaneNorm : std::uint8_t { l1, l2, linf };

/// One slice of the Jacobian: a combination of its columns or of its rows, as a vector.
struct Slice {
  bool of_columns = false;
  std::vector<float> combination;
  /// What each entry of the vector is multiplied by.
  std::vector<float> factors;
  LaneNorm norm = LaneNorm::l2;
  /// The one output that it reads, or -1.
  int output = -1;
};

struct Plan {
  int inputs = 0;
  int outputs = 0;
  std::vector<Node> nodes;
  std::vector<Curve> curves;
  Size entries = 0;
  /// The inputs' scales over the largest, and at least their squares.
  float scales[kMostInputs] = {};
  float squared_scales[kMostInputs] = {};
  LaneNorm output_norm = LaneNorm::l2;
  /// At least the 2-norm of an input whose norm is 1.
  float stretch = 1;
  /// Empty for the spectral norm.
  std::vector<Slice> slices;
  /// u: at least 2^-24.
  float unit = 0;
  /// More roundings than any node's sum has, and than the whole way back has.
  float most_roundings = 0;
  float roundings_back = 0;
};

/// A unit is taken to be on its pieces from `first` to `last`, with the outer two extended.
struct PieceLimit {
  std::int32_t entry;
  std::int16_t first;
  std::int16_t last;
};

constexpr int kMostPieceLimits = 12;

struct Box {
  float low[kMostInputs];
  float high[kMostInputs];
  int halvings;
  int limit_count;
  PieceLimit limits[kMostPieceLimits];
};

/// Only `holds` and the pieces of `kinked` are proved. The rest steers.
struct Finding {
  /// The norm of the Jacobian is at most the goal, wherever in the box the limits are met.
  bool holds;
  float slope_at_center;
  float remainder;
  /// The side that adds most to the remainder.
  int side;
  /// The unit whose kinks add most, the pieces that it may be on, and what it adds.
  PieceLimit kinked;
  float of_kinks;
};

struct Kernel {
  int lanes;
  /// Bounds `count` boxes, from 1 to `lanes`. `memory` is aligned to 64 bytes, and holds
  /// `vectors_needed(plan)` vectors.
  void (*bound)(const Plan& plan, const Box* boxes, int count, float goal, void* memory,
                Finding* findings);
};

/// A value, a gradient, half of a Hessian, and three errors.
constexpr Size model_columns(Size inputs) { return (inputs + 1) * (inputs + 2) / 2 + 3; }
constexpr Size note_columns(Size inputs) { return inputs + 5; }

inline Size vectors_needed(const Plan& plan) {
  return plan.entries * (model_columns(plan.inputs) + note_columns(plan.inputs) + plan.outputs);
}

extern const Kernel kPlainKernel;
extern const Kernel kAvx2Kernel;
extern const Kernel kAvx512Kernel;

}  // namespace kinkbound::proof::lanes
