// How far a network's outputs can move: over a domain, and under noise around given states.
#pragma once

#include "kinkbound/certify.hpp"

namespace kinkbound {

/// The numbers from `least` to `most`.
struct Limits {
  double least;
  double most;
};

struct RangeOptions {
  /// Its domain must be bounded. It may choose one `output` or a `margin`, and nothing else in it
  /// plays a part.
  Question question;
  /// Stop once both ends of each range are within `gap` times its width of the truth.
  double gap = 1e-3;
  /// Seconds. Every output has a valid range even after none.
  double time_limit = 10;
  /// No branching.
  bool quick = false;
  /// Stop as soon as it is known whether every output stays within these, and not at `gap`.
  std::optional<Limits> within{};
  /// Keep the proof, and return it as `certificate`.
  bool certificate = false;
  std::uint64_t seed = 0;
  RunControl run{};
};

/// Each has one entry, or one row, for each output that the question chooses.
struct OutputRanges {
  Question question;
  /// Proved: throughout the domain, each output is from `least` to `most`.
  Vector least;
  Vector most;
  /// Proved: at its row of `least_points` an output is at most `least_attained`, and at its row of
  /// `most_points` it is at least `most_attained`.
  Vector least_attained;
  Vector most_attained;
  Matrix least_points;
  Matrix most_points;
};

struct RangeResult {
  OutputRanges ranges;
  Status status;
  /// None if `within` was not given.
  std::optional<Verdict> verdict;
  std::int64_t nodes;
  double seconds;
  std::string certificate;
};

/// The least and the greatest value of each output on a domain.
RangeResult range(const Graph& graph, const RangeOptions& options);
/// The ranges that a certificate from `range` proves. Throws as `verify` does.
OutputRanges verify_range(const Graph& graph, std::string_view certificate,
                          const RunControl& run = {});
Verdict within_verdict(const OutputRanges& ranges, Limits limits);

/// Around each row x of `states`, the points y with |(y - x) / noise| <= 1.
struct NoisyStates {
  Matrix states;
  /// One for each input. 0 fixes that input.
  Vector noise;
  /// The inf-norm gives a box, and the 2-norm an ellipsoid.
  Norm norm = Norm::linf;
};

struct SensitivityOptions {
  /// It may choose one `output` or a `margin`, and nothing else in it plays a part.
  Question question{};
  /// Stop narrowing a bracket once upper <= (1 + gap) * lower.
  double gap = 1e-2;
  /// Seconds. Every row's first brackets are always finished.
  double time_limit = 10;
  /// No branching.
  bool quick = false;
  /// Stop as soon as it is known whether every change is at most this, and not at `gap`.
  std::optional<double> at_most{};
  /// Keep the proofs, and return them as `certificate`.
  bool certificate = false;
  std::uint64_t seed = 0;
  RunControl run{};
};

struct Sensitivity {
  Question question;
  NoisyStates around;
  /// Rows x chosen outputs. Proved: the largest size of the change that the noise can make in that
  /// output at that row is from `lower` to `upper`.
  Matrix lower;
  Matrix upper;
  /// For each chosen output: the row with the greatest `lower`, and the point that attains it.
  std::vector<Index> worst_rows;
  Matrix worst_points;
};

struct SensitivityResult {
  Sensitivity changes;
  Status status;
  /// None if `at_most` was not given.
  std::optional<Verdict> verdict;
  double seconds;
  std::string certificate;
};

/// The most that noise can change each output at each state. Throws Interrupted if it is stopped
/// before every row has its first brackets.
SensitivityResult sensitivity(const Graph& graph, const NoisyStates& around,
                              const SensitivityOptions& options = {});
/// The brackets that a certificate from `sensitivity` proves. Throws as `verify` does.
Sensitivity verify_sensitivity(const Graph& graph, std::string_view certificate,
                               const RunControl& run = {});
Verdict at_most_verdict(const Sensitivity& changes, double limit);

}  // namespace kinkbound
