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

/// For many calls on one graph, from any thread.
class RowEncloser {
 public:
  /// Throws Interrupted.
  RowEncloser(const Graph& graph, RunMonitor& monitor);
  ~RowEncloser();
  RowEncloser(const RowEncloser&) = delete;
  RowEncloser& operator=(const RowEncloser&) = delete;

  /// An output that overflows, or that has no value, is 0 with an infinite error.
  [[nodiscard]] Outputs operator()(const Matrix& inputs) const;
  /// Takes the rows block by block. Throws InputError for such an output, and Interrupted.
  [[nodiscard]] Outputs of_table(const Matrix& inputs, RunMonitor& monitor) const;

 private:
  struct Plan;
  std::unique_ptr<const Plan> plan_;
};

/// As `of_table`.
Outputs enclose_rows(const Graph& graph, const Matrix& inputs, RunMonitor& monitor);

/// At least the mean squared error, even if each row's outputs move by a distance of `shift`.
double mean_error_above(const Outputs& outputs, const Matrix& targets, double shift);

/// A crude bound on the constant of all outputs on R^d, in the 2-norm.
double crude_constant(const Graph& graph);

/// At least the spectral norm of a layer's weights, with its biases as one more column.
double layer_norm_above(const Matrix& weight, const Vector& bias);

// Stored rows miss the unit sphere by some `distance` e. Floors are then taken for g(x) = f(x /
// |x|). On the rows, g is within e times f's constant on R^d of f, and its own constant there is at
// most that of f on the sphere, divided by 1 - e.

/// At least how far the outputs move when a row moves by `distance`.
double output_shift(const Graph& graph, double distance);
/// Turns a floor for g on the rows into one for f on the sphere.
double floor_on_sphere(double floor, double distance);

/// Two rows of different classes with margins of at least m have outputs at least m times as far
/// apart as their labels. So this turns the floor of an exact fit into one for that margin.
double floor_at_margin(double floor, double margin);

/// The least `margin_below` over the other classes, even if the outputs move by `shift`.
double least_margin_below(const Outputs& outputs, Index row, Index own, double shift);
/// A lower bound on the row's output `own` minus its output `other`. One logit z stands for the two
/// outputs (0, z).
double margin_below(const Outputs& outputs, Index row, Index own, Index other);

}  // namespace kinkbound::proof
