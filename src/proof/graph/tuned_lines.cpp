#include "proof/graph/tuned_lines.hpp"

#include "base/simd.hpp"

namespace kinkbound::proof {
namespace {

/// A unit's choices are three rows: how far along the lower and the upper fan each combination's
/// mix is, and 1 where it last used the upper.
constexpr Index kChoiceRows = 3;
/// A kink's best line may be at the far end of its fan, so it takes longer steps.
constexpr double kStepAtAKink = 2;

// Two equal lines mix to that very line, unless their offset is infinite. Then the bound is NaN.
[[gnu::always_inline]] inline Line mix_lines(Line first, Line second, double share) {
  return {first.slope + share * (second.slope - first.slope),
          first.offset + share * (second.offset - first.offset)};
}

/// Calls use(line_at), where line_at(upper, place) is a mix. Two lines need no look-up.
template <typename Use>
[[gnu::always_inline]] inline void with_mixes(const LineFan& fan, const Use& use) {
  if (fan.last > 1) {
    use([&](bool upper, double place) __attribute__((always_inline)) {
      const int first = smaller(static_cast<int>(place), LineFan::kMostLines - 2);
      const Line* pair = &fan.lines[upper ? 1 : 0][first];
      return mix_lines(pair[0], pair[1], place - first);
    });
    return;
  }
  const std::array ends{fan.lines[0][0], fan.lines[0][1], fan.lines[1][0], fan.lines[1][1]};
  use([=](bool upper, double place) __attribute__((always_inline)) {
    const Line below = mix_lines(ends[0], ends[1], place);
    const Line above = mix_lines(ends[2], ends[3], place);
    return Line{upper ? above.slope : below.slope, upper ? above.offset : below.offset};
  });
}

KINKBOUND_VECTORISED void pass_tuned_row(LinearSums& sums, double* row, const LineFan& fan,
                                         double* choices, double bias, double size) {
  const Index width = sums.width();
  with_mixes(
      fan, [&](auto line_at) __attribute__((always_inline)) {
        sums.pass_row(
            row, bias, size, [=](Index c, bool upper) __attribute__((always_inline)) {
              const double below = choices[c];
              const double above = choices[width + c];
              choices[2 * width + c] = upper ? 1 : 0;
              return line_at(upper, upper ? above : below);
            });
      });
}

// The line that is tightest at a point is the one that was made for it.
KINKBOUND_VECTORISED void follow_tuned_row(double* row, const LineFan& fan, double* choices,
                                           Index width, double share) {
  const double last = fan.last;
  const double step = share * (fan.last > 1 ? last : kStepAtAKink);
  const double origin = fan.origin;
  const double scale = fan.scale;
  with_mixes(
      fan, [&](auto line_at) __attribute__((always_inline)) {
#pragma GCC ivdep
        for (Index c = 0; c < width; ++c) {
          const bool upper = choices[2 * width + c] > 0;
          const double below = choices[c];
          const double above = choices[width + c];
          const double place = upper ? above : below;
          const Line line = line_at(upper, place);
          // A NaN must not become a place.
          double moved = (row[c] - origin) * scale;
          moved = moved > place - step ? moved : place - step;
          moved = moved < place + step ? moved : place + step;
          moved = moved > 0 ? moved : 0;
          moved = moved < last ? moved : last;
          row[c] = line.slope * row[c] + line.offset;
          choices[c] = upper ? below : moved;
          choices[width + c] = upper ? moved : above;
        }
      });
}

KINKBOUND_VECTORISED void follow_plain_row(double* row, Line line, Index width) {
  for (Index c = 0; c < padded(width); ++c) {
    row[c] = line.slope * row[c] + line.offset;
  }
}

}  // namespace

void TunedLines::start(const GraphNode& node, const UnitBounds* units,
                       std::span<const std::int32_t> entries, Index width, bool kinks) {
  units_ = units;
  width_ = width;
  row_fans_.assign(entries.size(), nullptr);
  tuned_rows_ = 0;
  for (size_t i = 0; i < entries.size(); ++i) {
    const UnitBounds& unit = units[entries[i]];
    const Activation& activation = node.activation(entries[i]);
    if (unit.stable() || (activation.is_piecewise_linear() && !kinks)) {
      continue;
    }
    fans_.resize(node.size());
    LineFan& fan = fans_[entries[i]];
    if (fan.range.low != unit.range.low || fan.range.high != unit.range.high) {
      fan = line_fan(activation, unit);
    }
    if (fan.last > 0) {
      row_fans_[i] = &fan;
      const Index count = kChoiceRows * width;
      ++tuned_rows_;
      std::fill_n(choices_.reserve(tuned_rows_ * count) + (tuned_rows_ - 1) * count, count,
                  fan.start);
    }
  }
}

void TunedLines::pass(LinearSums& sums, CoefficientRows block, NodeTerms terms) {
  double* choices = choices_.data();
  for (size_t i = 0; i < block.entries.size(); ++i) {
    double* row = block.rows + i * width_;
    if (const Index j = block.entries[i]; row_fans_[i] != nullptr) {
      pass_tuned_row(sums, row, *row_fans_[i], choices, terms.bias[j], terms.absolute_sums[j]);
      choices += kChoiceRows * width_;
    } else {
      sums.pass({row, block.entries.subspan(i, 1)}, units_, terms);
    }
  }
}

void TunedLines::follow(CoefficientRows block, double share) {
  double* choices = choices_.data();
  for (size_t i = 0; i < block.entries.size(); ++i) {
    double* row = block.rows + i * width_;
    if (row_fans_[i] != nullptr) {
      follow_tuned_row(row, *row_fans_[i], choices, width_, share);
      choices += kChoiceRows * width_;
    } else {
      follow_plain_row(row, units_[block.entries[i]].upper, width_);
    }
  }
}

}  // namespace kinkbound::proof
