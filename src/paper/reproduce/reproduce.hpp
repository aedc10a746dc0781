// The numerical checks of arXiv:2607.07778, computed afresh.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kinkbound/run_control.hpp"
#include "paper/reproduce/record.hpp"

namespace kinkbound::reproduction {

struct Options {
  /// Names of experiments. Empty means all.
  std::vector<std::string> only{};
  /// The paper's own, though its generator is another.
  std::uint64_t seed = 20260707;
  /// For tests: fewer and smaller cases.
  bool reduced = false;
  RunControl run{};
};

struct Result {
  std::uint64_t seed = 0;
  std::vector<Experiment> experiments{};
  /// The experiments that `run.stop` cut off or kept from starting.
  std::vector<std::string> unfinished{};
};

/// Runs the experiments in a fixed order. What one finds does not depend on which others run.
/// Throws InputError for an unknown name.
Result reproduce(const Options& options);

}  // namespace kinkbound::reproduction
