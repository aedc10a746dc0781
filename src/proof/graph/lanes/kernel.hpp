// Taylor models of degree 1 on one box in each lane, in float32.
//
// With x = center + d and S the inputs' scales, each entry of each node has
//
//     value = v + g'd + (at most e0),    gradient = g + H d + r,    |S r| <= e1 in the 2-norm.
//
// A unit multiplies r by its slope, which is within `half` of `middle`, and adds terms of its own.
// So r is exactly `middle` times the sum of the sources' r, plus a vector no longer than the
// entry's `source` of error. An output's r is then the sum of those vectors, each times the
// output's gain in that entry with all slopes at their middles, and signs cancel in the gains.
//
// Rounding is a priori, with or without fused multiply-adds, and subnormal numbers may be flushed.
// The coefficients are whatever was computed, and the errors take up the difference. Each formula
// for an error has only positive terms and under 100 roundings, for which kRaised pays.
#pragma once

#include "proof/graph/lanes/corners.hpp"
#include "proof/graph/lanes/products.hpp"
#include "proof/graph/lanes/slopes.hpp"

namespace kinkbound::proof::lanes {
namespace {

constexpr float kRaised = 1 + 0x1p-17F;

constexpr int pair_of(int a, int b) { return a > b ? a * (a + 1) / 2 + b : b * (b + 1) / 2 + a; }

template <int kInputs>
class BoxLanes {
 public:
  BoxLanes(const Plan& plan, void* memory)
      : plan_(plan),
        u_(plan.unit),
        models_(static_cast<Model*>(memory)),
        notes_(reinterpret_cast<Notes*>(models_ + plan.entries)),
        gains_(reinterpret_cast<Floats*>(notes_ + plan.entries)) {}

  void bound(const Box* boxes, int count, float goal, Finding* findings) {
    load(boxes, count);
    for (const Node* node = &plan_.nodes[1]; node <= &plan_.nodes.back(); ++node) {
      add_up_sources(*node);
      pass_entries(*node);
    }
    pull_errors_back();
    const Flags holds =
        (plan_.slices.empty() ? spectral_norm_holds(goal) : slices_hold(goal)) | empty_;
    const Flags proved = holds && sizes_ < kLargestSize;
    Floats side{};
    Floats most = all(-1);
    for (int a = 0; a < kInputs; ++a) {
      // Where the models have overflowed or have no remainder, the longest side is halved.
      const Floats pull = sizes_ < kLargestSize ? pulls_[a] + kTiny * radius_[a] : radius_[a];
      side = pull > most ? all(static_cast<float>(a)) : side;
      most = pull > most ? pull : most;
    }
    for (int lane = 0; lane < count; ++lane) {
      Finding& found = findings[lane];
      found = {
          proved[lane] != 0, slope_[lane], remainder_[lane], static_cast<int>(side[lane]), {}, 0};
      // The pieces that a range meets are proved too, if nothing has overflowed.
      if (of_kinks_[lane] > 0 && sizes_[lane] < kLargestSize) {
        const auto entry = static_cast<std::int32_t>(kinked_[lane]);
        const auto [first, last] = notes_[entry].pieces;
        found.kinked = {entry, static_cast<std::int16_t>(first[lane]),
                        static_cast<std::int16_t>(last[lane])};
        found.of_kinks = of_kinks_[lane];
      }
    }
  }

 private:
  static constexpr int kPairs = kInputs * (kInputs + 1) / 2;
  static constexpr Size kStride = model_columns(kInputs);

  struct Model {
    Floats value;
    Floats gradient[kInputs];
    Floats hessian[kPairs];
    /// e0, with the rounding of the sums that will read the entry.
    Floats value_error;
    Floats gradient_error;
    /// At least |S g| plus the sum of radius_a |S H_a|, which scales the rounding of those sums.
    Floats size;
  };
  struct Notes {
    Floats middle;
    Floats source;
    PieceRange pieces;
    Floats of_kinks;
    /// What each side adds to `source`.
    Floats pulls[kInputs];
  };
  static_assert(sizeof(Model) == kStride * sizeof(Floats));
  static_assert(sizeof(Notes) == note_columns(kInputs) * sizeof(Floats));

  void load(const Box* boxes, int count) {
    for (int a = 0; a < kInputs; ++a) {
      Floats low{};
      Floats high{};
      for (int lane = 0; lane < kWidth; ++lane) {
        low[lane] = boxes[lane < count ? lane : 0].low[a];
        high[lane] = boxes[lane < count ? lane : 0].high[a];
      }
      Model& input = models_[a];
      input.value = (low + high) / 2;
      radius_[a] =
          upper_of(high - input.value, input.value - low) * (1 + 4 * u_) + 1 / kLargestSize;
      for (int b = 0; b < kInputs; ++b) {
        input.gradient[b] = all(a == b ? 1 : 0);
      }
      input.value_error = plan_.most_roundings * u_ * (size_of(input.value) + radius_[a]);
      input.gradient_error = Floats{};
      input.size = root_of(all(plan_.squared_scales[a]));
      sizes_ += size_of(input.value) + radius_[a];
    }
    boxes_ = boxes;
    for (int lane = 0; lane < count; ++lane) {
      limited_lanes_ = boxes[lane].limit_count > 0 ? lane + 1 : limited_lanes_;
    }
  }

  void add_up_sources(const Node& node) {
    Model* sums = models_ + node.first;
    const bool several = node.steps.size() != 1;
    for (Size j = 0; j < node.size && several; ++j) {
      sums[j] = Model{};
    }
    for (size_t k = 0; k < node.steps.size(); ++k) {
      const Step& step = node.steps[k];
      const Model& from = models_[step.source];
      multiply_rows(step, step.weights.data(),
                    1 + kInputs + (node.curved_sources[k] != 0 ? kPairs : 0),
                    {&from.value, &sums->value, kStride, several});
      multiply_rows(step, step.sizes.data(), 3,
                    {&from.value_error, &sums->value_error, kStride, several});
    }
  }

  void pass_entries(const Node& node) {
    for (Size j = 0; j < node.size; ++j) {
      Model& model = models_[node.first + j];
      const float bias = node.bias[j];
      const float share = node.roundings * u_;
      const float raised = kRaised + 2 * share;
      model.value += bias;
      model.value_error = model.value_error * raised + (share * __builtin_fabsf(bias) + kTiny);
      model.gradient_error *= raised;
      model.size *= raised;
      if (node.curves.empty()) {
        pass_sum(model, notes_[node.first + j], share);
      } else if (node.curved_sum) {
        pass_unit<true>(node.first + j, plan_.curves[node.curves[j]], share);
      } else {
        pass_unit<false>(node.first + j, plan_.curves[node.curves[j]], share);
      }
    }
  }

  [[nodiscard]] Floats swing_of(const Model& model) const {
    Floats swing{};
#pragma GCC unroll 8
    for (int a = 0; a < kInputs; ++a) {
      swing += size_of(model.gradient[a]) * radius_[a];
    }
    return swing;
  }

  void pass_sum(Model& model, Notes& notes, float share) {
    const Floats reach = size_of(model.value) + swing_of(model);
    notes = Notes{};
    notes.middle = all(1);
    notes.source = share * model.size + kTiny;
    model.gradient_error += notes.source;
    model.value_error += plan_.most_roundings * u_ * reach;
    sizes_ += reach + model.value_error + model.gradient_error + model.size;
  }

  PieceRange allowed_pieces(Size entry, const Curve& curve) const {
    PieceRange allowed{Floats{}, all(static_cast<float>(curve.pieces.size() - 1))};
    for (int lane = 0; lane < limited_lanes_; ++lane) {
      for (int k = 0; k < boxes_[lane].limit_count; ++k) {
        if (const PieceLimit& limit = boxes_[lane].limits[k]; limit.entry == entry) {
          allowed.first[lane] = limit.first;
          allowed.last[lane] = limit.last;
        }
      }
    }
    return allowed;
  }

  /// The sum of radius_a |S H_a|.
  [[nodiscard]] Floats hessian_size(const Model& model) const {
    Floats size{};
#pragma GCC unroll 8
    for (int a = 0; a < kInputs; ++a) {
      Floats squares{};
#pragma GCC unroll 8
      for (int b = 0; b < kInputs; ++b) {
        const Floats entry = model.hessian[pair_of(a, b)];
        squares += plan_.squared_scales[b] * (entry * entry);
      }
      size += root_of(squares) * radius_[a];
    }
    return size;
  }

  // The gradient is the slope times that of the pre-activation, and the product of their two linear
  // parts goes into the remainder. The value is the integral of the slope's line, whose square term
  // is from 0 to half of bend * radius^2.
  template <bool kCurved>
  void pass_unit(Size entry, const Curve& curve, float share) {
    Model& model = models_[entry];
    Notes& notes = notes_[entry];
    const Floats swing = swing_of(model);
    const Floats radius = (swing + model.value_error) * kRaised + 4 * u_ * size_of(model.value);
    const Span span{model.value, radius, model.value - radius, model.value + radius};
    const bool kinked = curve.shape == Shape::piecewise_linear;
    notes.pieces = kinked ? allowed_pieces(entry, curve) : PieceRange{};
    const Bending line = kinked ? kinked_bending(curve, span, notes.pieces, empty_, u_)
                                : smooth_bending(curve, span, u_);

    Floats squares{};
#pragma GCC unroll 8
    for (int a = 0; a < kInputs; ++a) {
      squares += plan_.squared_scales[a] * (model.gradient[a] * model.gradient[a]);
    }
    const Floats linear = kCurved ? hessian_size(model) : Floats{};
    const Floats length = root_of(squares) + linear;
    const Floats bend = size_of(line.bend);
    const Floats slope = size_of(line.slope);
    const Floats size = (slope + bend * swing) * length * kRaised + kTiny;
    const Floats own = (line.miss + bend * model.value_error) * length + bend * swing * linear;
    const Floats rounding = 4 * u_ * size + (size_of(line.middle) + line.half) * share * model.size;
    sizes_ += size_of(model.value) + radius + length + model.gradient_error + model.size + size;
    notes.middle = line.middle;
    notes.source = (own + line.half * model.gradient_error + rounding) * kRaised + kTiny;
    notes.of_kinks = notes.pieces.first < notes.pieces.last ? notes.source : Floats{};
    model.gradient_error = (size_of(line.middle) * model.gradient_error + notes.source) * kRaised;
    model.size = size;

    const Floats square = line.bend * radius * radius / 4;
    const Floats reach = size_of(line.value) + size_of(square) + slope * swing;
    model.value = line.value + square;
    model.value_error = (slope * model.value_error + line.miss * radius + size_of(square) +
                         line.value_error + (plan_.most_roundings + 4) * u_ * reach) *
                            kRaised +
                        kTiny;
    sizes_ += reach + model.value_error + model.gradient_error;

    const Floats pull = own / radius;
#pragma GCC unroll 8
    for (int a = kInputs - 1; a >= 0; --a) {
      const Floats bent = line.bend * model.gradient[a];
#pragma GCC unroll 8
      for (int b = 0; b <= a; ++b) {
        Floats& curvature = model.hessian[pair_of(a, b)];
        curvature =
            kCurved ? line.slope * curvature + bent * model.gradient[b] : bent * model.gradient[b];
      }
      notes.pulls[a] = size_of(model.gradient[a]) * radius_[a] * pull;
      model.gradient[a] *= line.slope;
    }
  }

  // A gain errs by a share of the same gain in the network of absolute weights. Times the sources,
  // those add up to at most the output's e1.
  void pull_errors_back() {
    const Size outputs = plan_.outputs;
    const Node& last = plan_.nodes.back();
    for (Size k = 0; k < plan_.entries * outputs; ++k) {
      gains_[k] = Floats{};
    }
    for (Size o = 0; o < outputs; ++o) {
      gains_[(last.first + o) * outputs + o] = all(1);
      errors_[o] = Floats{};
    }
    for (const Node* node = &last; node > plan_.nodes.data(); --node) {
      for (Size entry = node->first; entry < node->first + node->size; ++entry) {
        take_in_source(entry);
      }
      for (const Step& step : node->transposes) {
        multiply_rows(
            step, step.weights.data(), outputs,
            {gains_ + node->first * outputs, gains_ + step.source * outputs, outputs, true});
      }
    }
    // The last term is for the sums at the corners.
    for (Size o = 0; o < outputs; ++o) {
      const Model& output = models_[last.first + o];
      errors_[o] = errors_[o] * (kRaised + 2 * u_ * static_cast<float>(plan_.entries)) +
                   2 * u_ * plan_.roundings_back * output.gradient_error +
                   u_ * static_cast<float>(2 * kInputs + outputs + 8) * output.size + kTiny;
      sizes_ += errors_[o];
    }
    remainder_ = vector_norm(errors_, plan_.outputs, plan_.output_norm) * (plan_.stretch * kRaised);
  }

  void take_in_source(Size entry) {
    const Notes& notes = notes_[entry];
    Floats* gains = gains_ + entry * plan_.outputs;
    Floats gain{};
    for (int o = 0; o < plan_.outputs; ++o) {
      errors_[o] += size_of(gains[o]) * notes.source;
      gain += size_of(gains[o]);
      gains[o] *= notes.middle;
    }
#pragma GCC unroll 8
    for (int a = 0; a < kInputs; ++a) {
      pulls_[a] += gain * notes.pulls[a];
    }
    const Floats of_kinks = gain * notes.of_kinks;
    kinked_ = of_kinks > of_kinks_ ? all(static_cast<float>(entry)) : kinked_;
    of_kinks_ = upper_of(of_kinks, of_kinks_);
  }

  /// Part k of the slope of output o in input a: its constant, and then its change along each side.
  [[nodiscard]] Floats jacobian_part(int k, int o, int a) const {
    const Node& last = plan_.nodes.back();
    const Model& output = models_[last.first + o];
    if (k == 0) {
      return output.gradient[a];
    }
    return last.curved_sum ? output.hessian[pair_of(a, k - 1)] * radius_[k - 1] : Floats{};
  }

  /// What the corners may have, lowered by so many roundings. It is 0 if next to nothing is left.
  [[nodiscard]] Floats room_under(float goal, Floats remainder, int roundings) const {
    const Floats room = (goal - remainder) * (1 - u_ * static_cast<float>(roundings + 4));
    return room > 1 / kLargestSize ? room : Floats{};
  }

  Flags spectral_norm_holds(float goal) {
    const int outputs = plan_.outputs;
    const bool by_outputs = outputs <= kInputs;
    const int side = by_outputs ? outputs : kInputs;
    const int length = by_outputs ? kInputs : outputs;
    AffineEntries<kInputs, kInputs * kMostOutputs> matrix;
    matrix.count = side * length;
    matrix.parts[0][0] = Floats{};  // GCC cannot see that there is an output.
    for (int k = 0; k <= kInputs; ++k) {
      for (int o = 0; o < outputs; ++o) {
        for (int a = 0; a < kInputs; ++a) {
          matrix.parts[k][by_outputs ? o * length + a : a * length + o] =
              jacobian_part(k, o, a) * plan_.scales[a];
        }
      }
    }
    slope_ = spectral_estimate<kInputs>(matrix.parts[0], side, length);
    const Floats room = room_under(goal, remainder_, side * (side + length + 8));
    Flags holds = room > 0;
    matrix.at_corners([&](const Floats* rows) {
      holds &= passes_cholesky<kInputs>(rows, side, length, room * room);
      return any_of(holds);
    });
    return holds;
  }

  void combine(const Slice& slice, AffineEntries<kInputs, kMostOutputs>& vector) const {
    vector.count = static_cast<int>(slice.factors.size());
    for (int k = 0; k <= kInputs; ++k) {
      for (int place = 0; place < vector.count; ++place) {
        Floats sum{};
        for (int i = 0; i < static_cast<int>(slice.combination.size()); ++i) {
          if (const float weight = slice.combination[i] * slice.factors[place]; weight != 0) {
            sum += weight *
                   (slice.of_columns ? jacobian_part(k, place, i) : jacobian_part(k, i, place));
          }
        }
        vector.parts[k][place] = sum;
      }
    }
  }

  Flags slices_hold(float goal) {
    Flags holds = ~Flags{};
    AffineEntries<kInputs, kMostOutputs> vector;
    for (const Slice& slice : plan_.slices) {
      combine(slice, vector);
      slope_ = upper_of(vector_norm(vector.parts[0], vector.count, slice.norm), slope_);
      const Floats remainder =
          slice.output < 0 ? remainder_ : errors_[slice.output] * (plan_.stretch * kRaised);
      const Floats room = room_under(goal, remainder, vector.count + 2);
      const Floats limit = slice.norm == LaneNorm::l2 ? room * room : room;
      holds &= room > 0;
      if (any_of(holds)) {
        vector.at_corners([&](const Floats* entries) {
          holds &= norm_power(entries, vector.count, slice.norm) <= limit;
          return true;
        });
      }
    }
    return holds;
  }

  const Plan& plan_;
  float u_;
  Model* models_;
  Notes* notes_;
  /// For each entry, each output's gain in it.
  Floats* gains_;
  const Box* boxes_ = nullptr;
  int limited_lanes_ = 0;
  Floats radius_[kInputs] = {};
  /// The sum of all sizes, which is NaN or too large if anything has overflowed.
  Floats sizes_{};
  /// No point of the box meets its limits on pieces.
  Flags empty_{};
  /// At least |S r| for each output.
  Floats errors_[kMostOutputs];
  Floats remainder_{};
  Floats slope_{};
  Floats pulls_[kInputs] = {};
  Floats kinked_{};
  Floats of_kinks_{};
};

template <int kInputs = kMostInputs>
void bound_in_lanes(const Plan& plan, const Box* boxes, int count, float goal, void* memory,
                    Finding* findings) {
  if constexpr (kInputs > 1) {
    if (plan.inputs < kInputs) {
      bound_in_lanes<kInputs - 1>(plan, boxes, count, goal, memory, findings);
      return;
    }
  }
  BoxLanes<kInputs>(plan, memory).bound(boxes, count, goal, findings);
}

}  // namespace
}  // namespace kinkbound::proof::lanes
