// The canonical form in exact numbers: which way each kink faces, and what each unit leaves over.
#pragma once

#include <vector>

#include "base/run_monitor.hpp"
#include "kinkbound/canon.hpp"
#include "model/ridge/kink_form.hpp"

namespace kinkbound::proof {

/// One breakpoint of one unit.
struct Bend {
  Index unit;
  double breakpoint;
  /// The unit's row, as a multiple of its direction's.
  Rational gain;
  /// The change of the activation's slope.
  Rational turn;
};

struct PlannedKink {
  const Direction* direction;
  const Kink* kink;
  /// By increasing unit.
  std::vector<Bend> bends;
  /// Written with relu(threshold - z), and not relu(z - threshold).
  bool flipped = false;
};

struct CanonPlan {
  /// By their first units.
  std::vector<PlannedKink> kinks;
  /// Besides its kinks, unit u adds (slopes[u] * <row, x> + offsets[u]) times its output weights,
  /// over the free inputs. Slopes that cancel among parallel units are 0.
  std::vector<Rational> slopes;
  std::vector<Rational> offsets;
  /// `cancelled` for every unit that bends in the domain, whether or not its kinks last.
  std::vector<UnitFate> fates;
};

/// The plan points into `form`.
CanonPlan plan_canon(const Network& network, const KinkForm& form, RunMonitor& monitor);

}  // namespace kinkbound::proof
