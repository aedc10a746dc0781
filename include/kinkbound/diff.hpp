#pragma once

#include <cstdint>
#include <optional>

#include "kinkbound/certify.hpp"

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
};

/// Only networks with smooth activations can be undecided.
enum class DiffVerdict { equal, different, undecided };

/// A point of the domain where the networks are proved to differ. Each vector of outputs has the
/// chosen ones, computed without rounding and then rounded once.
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
};

struct DiffResult {
  DiffVerdict verdict = DiffVerdict::undecided;
  /// Networks can differ with no point here, if only between neighbouring float64 points.
  std::optional<DiffPoint> point;
  /// The largest norm of first(x) - second(x), on a bounded domain. `point` attains `lower`.
  std::optional<DiffBounds> largest;
  /// The Lipschitz constant of first - second.
  DiffBounds lipschitz;
  double seconds = 0;
};

/// Decides whether two networks are the same function on the domain, and bounds their difference.
/// Throws InputError unless they agree in the numbers of inputs and outputs.
DiffResult diff(const Network& first, const Network& second, const DiffOptions& options = {});

}  // namespace kinkbound
