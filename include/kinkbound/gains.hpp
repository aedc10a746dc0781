#pragma once

#include "kinkbound/values.hpp"

namespace kinkbound {

struct GainsOptions {
  /// Its domain and scales apply, and the norms play no part. With `output` or `inputs` only those
  /// entries are narrowed. It takes no margin, and not the sphere.
  Question question;
  /// Stop once both ends of each range are within `gap` times its larger end of the truth.
  double gap = 1e-3;
  /// Seconds. Every entry has a valid range even after none.
  double time_limit = 10;
  /// No branching.
  bool quick = false;
  /// Keep the proofs, and return them as `certificate`.
  bool certificate = false;
  std::uint64_t seed = 0;
  RunControl run;
};

struct Gains {
  Question question;
  /// Outputs x inputs. Proved: for two points of the domain that differ only in input j, the change
  /// of output i over that of input j is from least(i, j) to most(i, j). Both are 0 for an input
  /// that a box fixes.
  Matrix least;
  Matrix most;
};

struct GainsResult {
  Gains gains;
  Status status;
  /// How many of the ranges that were asked for are not yet within the gap.
  Index open;
  double seconds;
  std::string certificate;
  /// Outputs x inputs: which ranges those are. The truth may be far inside them.
  Eigen::Array<bool, Eigen::Dynamic, Eigen::Dynamic> wide{};
};

/// The signed range of each output's slope in each input.
GainsResult gains(const Graph& graph, const GainsOptions& options = {});

/// The ranges that a certificate from `gains` proves. Throws as `verify` does.
Gains verify_gains(const Graph& graph, std::string_view certificate, const RunControl& run = {});

/// Whether every gain that the question chooses is within the limits. Inputs that a box fixes do
/// not count. A proved range that only reaches past a limit leaves it undecided.
Verdict within_verdict(const Gains& gains, Limits limits);
/// The same, but a range that the search has narrowed to `gap` can refute it too.
Verdict within_verdict(const GainsResult& result, double gap, Limits limits);

}  // namespace kinkbound
