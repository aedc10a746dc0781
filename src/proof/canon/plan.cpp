#include "proof/canon/plan.hpp"

#include <algorithm>
#include <bit>
#include <optional>

#include "base/interrupt.hpp"
#include "model/ridge/parallel_rows.hpp"
#include "model/ridge/reach.hpp"

namespace kinkbound::proof {
namespace {

// Making parallel kinks' slopes cancel is a subset-sum problem.
constexpr size_t kMostKinksToTryAllFacings = 10;

/// Starts a unit as the line that its activation follows before the first breakpoint.
void start_line(const Activation& activation, const Rational& bias, Rational& slope,
                Rational& offset) {
  const double anchor = activation.breakpoints().empty() ? 0 : activation.breakpoints()[0];
  slope = activation.slopes()[0];
  offset = Rational(activation.parameter()) + slope * (bias - Rational(anchor));
}

std::vector<Bend> bends_of(const Activation& activation, Index unit, const Rational& gain) {
  std::vector<Bend> bends;
  const std::vector<double>& slopes = activation.slopes();
  for (size_t k = 0; k + 1 < slopes.size(); ++k) {
    if (slopes[k + 1] != slopes[k]) {
      bends.push_back(
          {unit, activation.breakpoints()[k], gain, Rational(slopes[k + 1]) - Rational(slopes[k])});
    }
  }
  return bends;
}

/// Whether the bend's unit, left to itself, would write it as relu(threshold - z).
bool faces_back(const Network& network, const Bend& bend) {
  const std::vector<double>& slopes = network.activation(bend.unit).slopes();
  return (bend.gain < 0) != (slopes.back() == 0 && slopes.front() != 0);
}

/// As its units face, once those that cancel each other are set aside.
bool naturally_flipped(const Network& network, const std::vector<Bend>& bends) {
  const auto back = [&](const Bend& bend) { return faces_back(network, bend); };
  if (std::ranges::none_of(bends, back) || std::ranges::all_of(bends, back)) {
    return back(bends[0]);
  }
  ExactVector forward(network.outputs());
  for (const Bend& bend : bends) {
    const Rational factor = back(bend) ? Rational() : Rational(abs(bend.gain) * bend.turn);
    for (Index output = 0; output < network.outputs(); ++output) {
      forward[output] += factor * Rational(network.output_weight(output, bend.unit));
    }
  }
  return is_zero(forward);
}

/// relu(z) = z + relu(-z), so a flip moves the kink's jump into the slope that is left over.
void flip(PlannedKink& kink, ExactVector& leftover) {
  kink.flipped = !kink.flipped;
  for (size_t i = 0; i < leftover.size(); ++i) {
    leftover[i] += (kink.flipped ? 1 : -1) * kink.kink->jump[i];
  }
}

/// Faces the kinks of one direction so that no slope is left over, or else as their units face.
/// True in the first case.
bool face_kinks(const Network& network, std::vector<PlannedKink>& kinks, ExactVector leftover) {
  for (PlannedKink& kink : kinks) {
    if (naturally_flipped(network, kink.bends)) {
      flip(kink, leftover);
    }
  }
  if (kinks.size() > kMostKinksToTryAllFacings) {
    for (size_t k = 0; k < kinks.size() && !is_zero(leftover); ++k) {
      flip(kinks[k], leftover);
      if (!is_zero(leftover)) {
        flip(kinks[k], leftover);
      }
    }
  } else if (!kinks.empty()) {
    // A Gray code, which ends where it began.
    for (size_t step = 1; step <= (size_t{1} << kinks.size()) && !is_zero(leftover); ++step) {
      flip(kinks[std::min<size_t>(std::countr_zero(step), kinks.size() - 1)], leftover);
    }
  }
  return is_zero(leftover);
}

class CanonPlanner {
 public:
  CanonPlanner(const Network& network, const KinkForm& form)
      : network_(network), form_(form), rows_(form.rows(network)) {
    plan_.slopes.resize(network.width());
    plan_.offsets.resize(network.width());
    plan_.fates.assign(network.width(), UnitFate::dead);
    for (Index unit = 0; unit < network.width(); ++unit) {
      start_line(network.activation(unit), form.biases[unit], plan_.slopes[unit],
                 plan_.offsets[unit]);
    }
  }

  void add_direction(const Direction& direction) {
    std::vector<PlannedKink> kinks;
    kinks.reserve(direction.kinks.size());
    for (const Kink& kink : direction.kinks) {
      kinks.push_back({&direction, &kink, {}});
    }
    reach_.reset();
    for (const Index unit : direction.units) {
      interruption_point();
      place_bends(direction, unit, kinks);
    }
    const bool level = face_kinks(network_, kinks, direction.first_slope);
    for (PlannedKink& kink : kinks) {
      for (const Bend& bend : kink.bends) {
        face(bend, kink.flipped);
      }
      plan_.kinks.push_back(std::move(kink));
    }
    for (const Index unit : direction.units) {
      if (plan_.fates[unit] == UnitFate::dead && plan_.slopes[unit] != 0) {
        plan_.fates[unit] = UnitFate::affine;
      }
      if (level) {
        plan_.slopes[unit] = 0;
      }
    }
  }

  void add_constant_unit(Index unit) {
    for (const Bend& bend : bends_of(network_.activation(unit), unit, 1)) {
      face(bend, form_.biases[unit] > Rational(bend.breakpoint));
    }
    plan_.slopes[unit] = 0;
  }

  CanonPlan finish() && {
    std::ranges::stable_sort(plan_.kinks, {},
                             [](const PlannedKink& kink) { return kink.bends[0].unit; });
    return std::move(plan_);
  }

 private:
  /// Hands each bend to its kink. One with no kink is faced so that its ReLU is zero on the domain,
  /// or cancels.
  void place_bends(const Direction& direction, Index unit, std::vector<PlannedKink>& kinks) {
    const Index first = direction.units[0];
    const Index column = leading_column(rows_, first);
    const Rational gain = Rational(rows_(unit, column)) / Rational(rows_(first, column));
    for (Bend& bend : bends_of(network_.activation(unit), unit, gain)) {
      const Rational threshold = (Rational(bend.breakpoint) - form_.biases[unit]) / gain;
      const auto found = std::ranges::partition_point(
          kinks, [&](const PlannedKink& kink) { return kink.kink->threshold < threshold; });
      if (found != kinks.end() && found->kink->threshold == threshold) {
        plan_.fates[unit] = UnitFate::cancelled;
        found->bends.push_back(std::move(bend));
        continue;
      }
      if (!reach_) {
        reach_.emplace(form_.domain, &rows_(first, 0), rows_.cols());
      }
      const Reach::Place place = reach_->place(threshold);
      if (place == Reach::Place::inside) {
        plan_.fates[unit] = UnitFate::cancelled;
      }
      face(bend, place == Reach::Place::below);
    }
  }

  void face(const Bend& bend, bool flipped) {
    if (flipped != (bend.gain < 0)) {
      plan_.slopes[bend.unit] += bend.turn;
      plan_.offsets[bend.unit] += bend.turn * (form_.biases[bend.unit] - Rational(bend.breakpoint));
    }
  }

  const Network& network_;
  const KinkForm& form_;
  const Matrix& rows_;
  std::optional<Reach> reach_;
  CanonPlan plan_;
};

}  // namespace

CanonPlan plan_canon(const Network& network, const KinkForm& form, RunMonitor& monitor) {
  CanonPlanner planner(network, form);
  std::vector<bool> varies(network.width());
  for (const Direction& direction : form.directions) {
    throw_if_stopped(monitor);
    planner.add_direction(direction);
    for (const Index unit : direction.units) {
      varies[unit] = true;
    }
  }
  for (Index unit = 0; unit < network.width(); ++unit) {
    if (!varies[unit]) {
      planner.add_constant_unit(unit);
    }
  }
  return std::move(planner).finish();
}

}  // namespace kinkbound::proof
