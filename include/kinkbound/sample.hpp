#pragma once

#include <cstdint>
#include <optional>

#include "kinkbound/dataset.hpp"
#include "kinkbound/floor.hpp"
#include "kinkbound/network.hpp"
#include "kinkbound/run_control.hpp"

namespace kinkbound {

struct SampleOptions {
  Index samples = 0;
  Index dim = 0;
  /// `sphere` or `gaussian`.
  InputLaw inputs = InputLaw::sphere;
  /// With neither of these two, the labels are fair signs. Otherwise each is an output of the
  /// teacher, clipped to leave room in [-1, 1], plus or minus sqrt(noise) by a fair coin: its
  /// variance given the input is at least `noise`. The defaults are a random network and 0.
  std::optional<Network> teacher{};
  std::optional<double> noise{};
  std::uint64_t seed = 0;
  RunControl run{};
};

/// Independent rows from the law's data model. A row depends on neither `samples` nor the threads.
/// Throws InputError for options out of range, and Interrupted if `run.stop` fires.
Dataset sample(const SampleOptions& options);

}  // namespace kinkbound
