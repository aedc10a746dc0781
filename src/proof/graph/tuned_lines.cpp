#include "proof/graph/tuned_lines.hpp"

#include "proof/arithmetic/rounding.hpp"
#include "proof/graph/sampled_curve.hpp"

namespace kinkbound::proof {

TunedLines::Fan TunedLines::make_fan(const Activation& activation, const UnitBounds& unit) {
  std::array<double, kLines> shares{};
  for (int i = 0; i < kLines; ++i) {
    shares[i] = i / (kLines - 1.0);
  }
  Fan fan{unit.range};
  fan.lines[0].fill(unit.lower);
  fan.lines[1].fill(unit.upper);
  if (!unit.stable() && !activation.is_piecewise_linear() && !activation.is_elementary() &&
      std::isfinite(unit.range.high - unit.range.low)) {
    const SampledCurve curve(activation, unit.range, SampledCurve::kMostPieces, true);
    for (const int side : {0, 1}) {
      curve.nearest_lines(side, shares, fan.lines[side].data());
      double size = 0;
      for (const auto& [slope, offset] : fan.lines[side]) {
        size = larger(size, std::abs(slope) * magnitude(unit.range) + std::abs(offset));
      }
      // A mix rounds its slope and its offset three times each.
      const double room = chain_error(12) * size + kUnderflow * (1 + magnitude(unit.range));
      for (Line& line : fan.lines[side]) {
        line.offset += side == 0 ? -room : room;
      }
    }
  }
  return fan;
}

bool TunedLines::start(const GraphNode& node, const UnitBounds* units, Index width) {
  constexpr float kMiddle = (kLines - 1) / 2.0F;
  if (node.coupling() ||
      std::ranges::all_of(node.activations(), &Activation::is_piecewise_linear)) {
    return false;
  }
  fans_.resize(node.size());
  for (Index j = 0; j < node.size(); ++j) {
    if (fans_[j].range.low != units[j].range.low || fans_[j].range.high != units[j].range.high) {
      fans_[j] = make_fan(node.activation(j), units[j]);
    }
  }
  width_ = width;
  choices_.assign(node.size() * width, {{kMiddle, kMiddle}, 0});
  return true;
}

// Two equal lines mix to that very line, unless their offset is infinite. Then the bound is NaN.
inline Line TunedLines::mix(const Fan& fan, const Choice& choice) {
  const double place = choice.places[choice.side];
  const int first = smaller(static_cast<int>(place), kLines - 2);
  const Line* pair = &fan.lines[choice.side][first];
  const double share = place - first;
  return {pair[0].slope + share * (pair[1].slope - pair[0].slope),
          pair[0].offset + share * (pair[1].offset - pair[0].offset)};
}

void TunedLines::substitute(double* rows, double* offsets, double* sizes) {
  Choice* choices = choices_.data();
  for (const Fan& fan : fans_) {
    for (Index c = 0; c < width_; ++c) {
      const double coefficient = rows[c];
      choices[c].side = static_cast<int>(coefficient > 0);
      const Line line = mix(fan, choices[c]);
      const double term = coefficient * line.offset;
      offsets[c] += term;
      sizes[c] += std::abs(term);
      rows[c] = coefficient * line.slope;
    }
    rows += width_;
    choices += width_;
  }
}

// The line that is tightest at a point is the one that was made for it.
void TunedLines::follow(double* rows, double share) {
  const double step = share * (kLines - 1);
  Choice* choice = choices_.data();
  for (const Fan& fan : fans_) {
    const double scale = (kLines - 1) / (fan.range.high - fan.range.low);
    for (Index c = 0; c < width_; ++c, ++choice, ++rows) {
      const double found = (*rows - fan.range.low) * scale;
      const double wanted = found > 0 ? smaller<double>(found, kLines - 1) : 0;
      const Line line = mix(fan, *choice);
      *rows = line.slope * *rows + line.offset;
      float& place = choice->places[choice->side];
      place = static_cast<float>(std::clamp(wanted, place - step, place + step));
    }
  }
}

}  // namespace kinkbound::proof
