// The network's outputs on many rows at the speed of float64, with proved errors.
#pragma once

#include "base/run_monitor.hpp"
#include "kinkbound/graph.hpp"

namespace kinkbound::proof {

/// In real arithmetic, each output is within `error` of `value`.
struct Outputs {
  Matrix value;
  Matrix error;
};

/// Throws InputError if an output overflows, and Interrupted.
Outputs enclose_rows(const Graph& graph, const Matrix& inputs, RunMonitor& monitor);

/// At least the mean squared error, even if each row's outputs move by a distance of `shift`.
double mean_error_above(const Outputs& outputs, const Matrix& targets, double shift);

/// A crude bound on the constant of all outputs on R^d, in the 2-norm.
double crude_constant(const Graph& graph);

/// A lower bound on the row's output `own` minus its output `other`. One logit z stands for the two
/// outputs (0, z).
double margin_below(const Outputs& outputs, Index row, Index own, Index other);

}  // namespace kinkbound::proof
