// The last adjustments of a trained network, in float64 and on all rows.
#pragma once

#include "base/run_monitor.hpp"
#include "kinkbound/network.hpp"

namespace kinkbound::fitting {

/// Multiplies the outputs by the least factor that meets `mse`, or else by the best, but by no more
/// than `most`; and sets the best output bias.
void rescale_outputs(Network& network, const Matrix& inputs, const Matrix& targets, double mse,
                     double most);

/// Moves the output layer and the skip term towards their least-squares values, by the shortest
/// way, until the error is `mse` or falls no further.
void refit_outputs(Network& network, const Matrix& inputs, const Matrix& targets, double mse,
                   RunMonitor& monitor);

}  // namespace kinkbound::fitting
