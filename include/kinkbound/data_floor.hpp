#pragma once

#include <optional>
#include <vector>

#include "kinkbound/dataset.hpp"
#include "kinkbound/run_control.hpp"

namespace kinkbound {

struct DataFloorOptions {
  /// The squared error, averaged over rows and label columns. 0 is an exact fit.
  double mse = 0;
  /// Seconds. When they are spent, or `run.stop` fires, the floor so far is returned.
  double time_limit = 60;
  RunControl run{};
};

/// Two rows, counted from 0, that help to force the floor. The figures are not bounds.
struct ForcingPair {
  Index first = 0;
  Index second = 0;
  double input_distance = 0;
  double label_distance = 0;
  /// Its part of the proof. The shares of all pairs add up to 1.
  double share = 0;
};

struct DataFloor {
  /// Proved: no function with at most this error on these rows has a smaller Lipschitz constant,
  /// in the 2-norm of inputs and outputs. Infinite if `fit_possible` is false.
  double floor = 0;
  /// False if it is proved that no function has this error, as equal inputs have unequal labels.
  bool fit_possible = true;
  /// Estimate: the constant of a fit that was found, so the best floor lies between the two.
  /// Empty if the search ended before it found one.
  std::optional<double> fit_constant{};
  /// Estimates: the error of the best function, and of the best constant function.
  double least_mse = 0;
  double label_variance = 0;
  /// Up to 10 pairs, the largest share first, and how many the proof uses in all.
  std::vector<ForcingPair> pairs{};
  Index pair_count = 0;
  /// True if the time limit or `run.stop` ended the search.
  bool cut_short = false;
  double seconds = 0;
};

/// The least Lipschitz constant that any function needs to fit `data`. Labels that are words count
/// as one-hot vectors. Throws InputError for an invalid data set or option.
DataFloor data_floor(const Dataset& data, const DataFloorOptions& options = {});

}  // namespace kinkbound
