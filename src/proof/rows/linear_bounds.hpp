// Proves that a class stays ahead of another near a row, for a batch of rows at once. The method is
// back-substitution, known as CROWN (Zhang et al., 2018): each unit lies between two lines on the
// range of its pre-activation, so a margin lies above a linear function of the input. A ReLU's
// lower line may have any slope from 0 to 1, and a claim that fails tunes its own (Xu et al.,
// 2021).
#pragma once

#include <functional>

#include "model/graph.hpp"
#include "proof/rows/neighbourhood.hpp"

namespace kinkbound::proof {

/// Entry `plus` less entry `minus` of one node's pre-activation, near one row of the batch. A
/// negative entry stands for 0.
struct Difference {
  Index row;
  Index plus;
  Index minus;
};

/// What all batches share. The graph and the neighbourhood must outlive it.
class LinearBoundPlan {
 public:
  LinearBoundPlan(const Graph& graph, const Neighbourhood& neighbourhood);

  /// As many rows as fit in the cache.
  [[nodiscard]] Index batch_rows() const;

 private:
  friend class LinearBounds;
  struct Term {
    LinearOperator absolute;
    /// For a step from the input, outside the inf-norm: at least each scaled row's dual norm.
    Vector dual_norms;
  };

  const std::vector<GraphNode>& nodes_;
  const Neighbourhood& neighbourhood_;
  std::vector<std::vector<Term>> terms_;
  Index values_ = 0;
  /// The last node whose ranges back-substitution can narrow, or 0.
  Index last_narrowed_ = 0;
  /// Bounds the relative error of any sum that the bounds form.
  double share_ = 0;
};

/// For one thread.
class LinearBounds {
 public:
  LinearBounds(const LinearBoundPlan& plan, std::function<bool()> stop);

  /// Bounds every unit within radii[i] of row i. Once `stop` is true, by intervals alone.
  void set_rows(Matrix rows, Vector radii);
  /// For each difference of outputs, whether it is proved to be negative throughout.
  std::vector<bool> prove_negative(std::span<const Difference> differences, int tuning_steps);

 private:
  /// Each matrix has one row for each row of the batch, and one column for each entry of the node.
  struct NodeBounds {
    /// The values lie within `radius` of `center`, but for a rounding of `size`, which bounds them.
    Matrix center, radius, size;
    /// The range of the pre-activation, and at least the sum of its absolute terms.
    Matrix low, high, absolute_sum;
    Matrix lower_slope, lower_offset, upper_slope, upper_offset;
    /// The values at the row itself, which only guide the work.
    Matrix at_row;
  };
  /// One row for each difference that is being bounded.
  struct Coefficients {
    /// Of the node's values, and then of its pre-activation.
    Matrix current;
    bool reached = false;
    /// While tuning: those of its values, and the slopes of its lower lines.
    Matrix of_values, lower_slope;
  };

  void enclose(Index index);
  void narrow_ends(Index index, std::span<const Difference> ends);
  void narrow_unstable_units(Index index);
  void set_lines(Index index);
  Matrix& reach(Index index, Index count);
  void seed(Index index, std::span<const Difference> differences);
  void substitute(Index index, std::span<const Difference> differences, bool tuning);
  Vector upper_bounds(Index index, std::span<const Difference> differences, bool tuning);
  [[nodiscard]] Matrix steepest_points(std::span<const Difference> differences) const;
  void tune_slopes(std::span<const Difference> differences, double step);
  void prove_by_tuning(std::span<const Difference> all, std::vector<Index> open, int steps,
                       std::vector<bool>& proved);
  [[nodiscard]] Index block_size() const;

  const LinearBoundPlan& plan_;
  const std::vector<GraphNode>& nodes_;
  std::function<bool()> stop_;
  Matrix rows_;
  Vector radii_;
  std::vector<Room> rooms_;
  std::vector<NodeBounds> bounds_;
  /// For each row, at least every size and absolute sum so far.
  Vector largest_;
  std::vector<Coefficients> coefficients_;
  /// For each difference: its constant term, and the sum of the sizes that scale its rounding.
  Vector constants_, sizes_;
};

}  // namespace kinkbound::proof
