#pragma once

#include <cstdint>
#include <optional>

#include "kinkbound/values.hpp"

namespace kinkbound {

struct DiffOptions {
  /// The domain, the outputs to compare, and the norm that measures their difference.
  Question question;
  /// Stop narrowing a bracket once upper <= (1 + gap) * lower.
  double gap = 1e-3;
  /// Seconds for the whole call. The decision and the first brackets are always finished.
  double time_limit = 10;
  std::uint64_t seed = 0;
  RunControl run;
  /// Compare the networks around these states, and not on a domain.
  std::optional<NoisyStates> around{};
  /// Stop as soon as it is known whether the largest difference is at most this, and not at `gap`.
  std::optional<double> at_most{};
  /// Keep the proof of the largest difference, and return it as `certificate`.
  bool certificate = false;
};

/// Two-layer networks with piecewise-linear activations are never undecided on a domain.
enum class DiffVerdict { equal, different, undecided };

/// A point of the domain where the networks are proved to differ. Each vector of outputs has the
/// chosen ones. For two-layer networks on a domain they are rounded only once.
struct DiffPoint {
  /// On the sphere it stands for a point within 1e-12, as a certificate's witness does.
  Vector x;
  Vector first;
  Vector second;
  Vector difference;
};

/// lower <= the quantity <= upper, in real arithmetic. `upper` is infinite if float64 overflows.
struct DiffBounds {
  double lower = 0;
  double upper = 0;
  /// `stalled` also where more work had stopped paying.
  Status status = Status::closed;
  /// As Bracket::randomised.
  bool randomised = false;
};

struct DiffResult {
  DiffVerdict verdict = DiffVerdict::undecided;
  /// Networks can differ with no point here, if only between neighbouring float64 points.
  std::optional<DiffPoint> point;
  /// The largest norm of first(x) - second(x), on a bounded domain. `point` attains `lower`.
  std::optional<DiffBounds> largest;
  /// The Lipschitz constant of first - second. Around states and from a certificate it is not
  /// bounded, and `upper` is infinite.
  DiffBounds lipschitz;
  double seconds = 0;
  /// What was compared.
  Question question{};
  std::optional<NoisyStates> around{};
  /// Around states: the bracket on the largest difference at each row, and the row of `point`. Only
  /// the brackets that could hold the largest of all are narrowed.
  Vector rows_lower{};
  Vector rows_upper{};
  Index point_row = 0;
  /// What `largest` says of `at_most`. None if that was not given.
  std::optional<Verdict> claim{};
  std::string certificate{};
};

/// Decides whether two networks are the same function on the domain, and bounds their difference.
/// Throws InputError unless they agree in the numbers of inputs and outputs.
/// Deep networks are found equal only if they have the same steps and weights.
DiffResult diff(const Graph& first, const Graph& second, const DiffOptions& options = {});

/// The bracket on the largest difference that a certificate from `diff` proves. Throws as `verify`
/// does.
DiffResult verify_diff(const Graph& first, const Graph& second, std::string_view certificate,
                       const RunControl& run = {});

}  // namespace kinkbound
