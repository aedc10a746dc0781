// A line that stays near an activation's slope on the range of a pre-activation.
#pragma once

#include "proof/graph/lanes/points.hpp"

namespace kinkbound::proof::lanes {
namespace {

/// More than underflow and cut tails can add to anything, while sizes are under kLargestSize.
constexpr float kTiny = 0x1p-48F;

/// A pre-activation is within `radius` of `center`, and `low` and `high` are those two ends,
/// rounded. The true range is inside both.
struct Span {
  Floats center, radius, low, high;
};

/// On the range, the slope is within `miss` of slope + bend * (z - center), and within `half` of
/// `middle`. The value is that at the center.
struct Bending {
  Floats slope, bend, miss;
  Floats middle, half;
  Floats value, value_error;
};

inline Bending level_line(Floats bottom, Floats top, float u) {
  const Floats middle = (top + bottom) / 2;
  const Floats half = (top - bottom) / 2 + 4 * u * upper_of(top, -bottom) + kTiny;
  return {middle, Floats{}, half, middle, half, Floats{}, Floats{}};
}

// The slope leaves its chord by -(a third derivative) (z - low) (high - z) / 2. With a corner at 0,
// that holds of the chords of the two sides, which are above the whole chord by at most the
// corner's height. Where a level line is nearer than the chord, it serves.
template <Shape kShape>
[[gnu::always_inline]] inline Bending bending_of(const Curve& curve, const Span& span, float u) {
  const Point left = point_at<kShape>(span.low, curve.parameter);
  const Point right = point_at<kShape>(span.high, curve.parameter);
  const Point center = point_at<kShape>(span.center, curve.parameter);
  const Floats ends_error = u * upper_of(left.slope_error, right.slope_error) + kTiny;
  Floats bottom = lower_of(left.slope, right.slope) - 1.25F * ends_error;
  Floats top = upper_of(left.slope, right.slope) + 1.25F * ends_error;
  for (const Curve::Turn& turn : curve.turns) {
    const Flags inside = span.low <= turn.at && span.high >= turn.at;
    bottom = inside ? lower_of(bottom, all(turn.low)) : bottom;
    top = inside ? upper_of(top, all(turn.high)) : top;
  }
  Bending line = level_line(bottom, top, u);
  line.value = center.value;
  line.value_error = u * center.value_error;

  const Floats width = span.high - span.low;
  const Floats mean = (left.slope + right.slope) / 2;
  const Floats bend = (right.slope - left.slope) / width;
  // From the true chord to mean + bend * (z - center).
  const Floats chord_error = ends_error + 8 * u * upper_of(top, -bottom) +
                             2 * u * size_of(bend) * (size_of(span.center) + span.radius);
  auto [over, under] = third_derivative<kShape>(bottom, top, curve.parameter, u);
  over *= width * width / 8;
  under *= width * width / 8;
  if (has_corner(kShape)) {
    const bool jumps = kShape == Shape::elu && curve.parameter != 1;
    const Floats height = size_of(1 - (mean - bend * span.center)) + chord_error + 8 * u;
    const Floats corner = jumps ? all(kLargestSize) : height;
    over += span.low <= 0 && span.high >= 0 ? corner : Floats{};
  }
  const Floats miss = (over + under) * (0.5F + 8 * u) + chord_error + 2 * u * size_of(mean);
  const Flags bends = miss < line.half;
  line.slope = bends ? mean + (over - under) / 2 : line.slope;
  line.bend = bends ? bend : line.bend;
  line.miss = bends ? miss : line.miss;
  return line;
}

[[gnu::noinline]] inline Bending smooth_bending(const Curve& curve, const Span& span, float u) {
  Bending line;
  with_shape(curve.shape, [&]<Shape kShape>() { line = bending_of<kShape>(curve, span, u); });
  return line;
}

/// The pieces from `first` to `last`, by their numbers.
struct PieceRange {
  Floats first, last;
};

/// For the function that has only the `allowed` pieces, with the outer two extended. They become
/// those that the range meets, and `empty` is set where it misses all of them as they really are.
inline Bending kinked_bending(const Curve& curve, const Span& span, PieceRange& allowed,
                              Flags& empty, float u) {
  Floats bottom = all(__builtin_inff());
  Floats top = -bottom;
  PieceRange met{bottom, top};
  Floats value{};
  float number = 0;
  for (const auto& [from, to, slope, intercept] : curve.pieces) {
    const Flags is_first = allowed.first == number;
    const Flags is_last = allowed.last == number;
    const Flags open = allowed.first <= number && allowed.last >= number;
    const Flags meets = open && (is_first || span.high >= from) && (is_last || span.low <= to);
    empty |= (is_first && span.high < from) || (is_last && span.low > to);
    bottom = meets ? lower_of(bottom, all(slope)) : bottom;
    top = meets ? upper_of(top, all(slope)) : top;
    met = PieceRange{meets ? lower_of(met.first, all(number)) : met.first,
                     meets ? all(number) : met.last};
    value = open && (is_first || span.center >= from) ? intercept + slope * span.center : value;
    ++number;
  }
  allowed = met;
  Bending line = level_line(bottom, top, u);
  line.value = value;
  line.value_error = 8 * u * (curve.steepest * size_of(span.center) + curve.offset);
  return line;
}

}  // namespace
}  // namespace kinkbound::proof::lanes
