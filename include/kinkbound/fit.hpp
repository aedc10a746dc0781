#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kinkbound/certify.hpp"
#include "kinkbound/dataset.hpp"

namespace kinkbound {

/// The upper bound on the constant that training keeps small.
enum class Penalty {
  certified,  ///< the relaxation that `certify` proves
  path_norm,  ///< the sum over units of the norms in times the norms out, plus the skip's norm
};

struct FitOptions {
  /// Hidden units. The network also has a skip term.
  Index width = 0;
  /// Give one of these two: the mean squared error to meet, over rows and outputs, or the most that
  /// the proved constant may be.
  std::optional<double> mse{};
  std::optional<double> lipschitz{};
  /// Default: classification if the labels are words. Two classes become one output of -1 or 1,
  /// and more become one-hot outputs, in sorted order.
  std::optional<LearningTask> task{};
  Penalty penalty = Penalty::certified;
  /// Steps of Adam, and rows in each. 0 chooses by the size of the data.
  Index steps = 0;
  Index batch = 0;
  /// Where the final bracket is proved, in the 2-norm.
  Domain domain{};
  /// Seconds for narrowing the final bracket. With 0 there is no branching, and the result does not
  /// depend on the clock.
  double time_limit = 2;
  std::uint64_t seed = 0;
  RunControl run{};
  /// Any whose slope is bounded.
  Activation activation{};
};

struct FitResult {
  Network network;
  /// Of all outputs together, on the options' domain.
  CertifyResult constant;
  /// In float64: the network's error, and that of the best constant function.
  double mse = 0;
  double label_variance = 0;
  /// Whether the error, or the proved upper bound, is at most what was asked.
  bool target_met = false;
  /// For classification: the classes in order, and the rows whose own class is strictly ahead.
  std::vector<std::string> classes{};
  Index correct = 0;
  /// Steps taken, rows in each, and their wall time.
  Index steps = 0;
  Index batch = 0;
  double training_seconds = 0;
  bool interrupted = false;
  /// What the fit had to choose, one sentence each.
  std::vector<std::string> assumptions{};
};

/// Trains the flattest network that meets `mse`, or the best fit under `lipschitz`, as far as local
/// search finds it. A missed target and `run.stop` return the best network so far.
FitResult fit(const Dataset& data, const FitOptions& options);

}  // namespace kinkbound
