// Forward and backward iterations for the dual of LipSDP-Neuron, in the low-rank form of Burer and
// Monteiro. Tangents U and adjoints G are rows of k numbers, and |.| is a row's length. A unit has
// slopes m - h to m + h.
//
//     forward    from the input's Q, pass on m U + h |U| G / |G|;  P = the output, normalised
//     backward   from P, pass back m G + h |G| U / |U|;            Q = the input's, normalised
//
// Each update maximises over one block, so the norm of what reaches the input rises. It is at most
// the least bound that an ellipsoid claim can prove, and the radii sqrt(value |U| / (h |G|)) tend
// to the best ones. Nothing here is trusted: the checker decides what the radii prove.
#pragma once

#include <memory>

#include "base/random.hpp"
#include "proof/graph/back_substitution.hpp"

namespace kinkbound {

/// The state of the iterations. The columns number a multiple of kLanes.
struct Iterate {
  FloatMatrix q;
  /// The unstable units, rising, and G / |G| for each.
  std::vector<std::int32_t> units;
  FloatMatrix directions;

  [[nodiscard]] Index rank() const { return q.cols(); }
  [[nodiscard]] std::int32_t bytes() const;
};

/// Adds random columns up to `rank`, small if there are columns already.
Iterate widened(const Iterate& point, Index inputs, Index rank, Random& random);

/// A cold start, in which each unstable unit has a random direction. Without those, the first
/// iteration would lose for good what the middle slopes do not pass, as in a network that keeps all
/// lengths.
Iterate random_point(const proof::Ranges& ranges, Index inputs, Index rank, Random& random);

class LowRankSolver {
 public:
  /// `problem` must outlive it.
  static std::unique_ptr<LowRankSolver> make(const proof::GraphProblem& problem);
  LowRankSolver() = default;
  LowRankSolver(const LowRankSolver&) = delete;
  LowRankSolver& operator=(const LowRankSolver&) = delete;
  virtual ~LowRankSolver() = default;

  /// `ranges` must last until the next start.
  virtual void start(const proof::Ranges& ranges, proof::SliceRange slices,
                     const Iterate& point) = 0;
  /// One pass each way, with momentum. Returns the value.
  virtual double step() = 0;
  virtual void save(Iterate& point) const = 0;
  /// Makes an ellipsoid claim. Its radii are widened from node to node, so that the checker's tests
  /// have room, which raises the bound by about the share `slack`.
  virtual void propose(proof::Claim& claim, double slack) const = 0;
  /// The most nodes with unstable units on one path. Each gets an equal part of the slack.
  [[nodiscard]] virtual int levels() const = 0;

  [[nodiscard]] virtual std::span<const std::int32_t> unstable_units() const = 0;
  /// The i-th unstable unit's share of the value, h |G| |U| / value.
  [[nodiscard]] virtual double score(Index i) const = 0;
  /// From -1 to 1: how far the solution asks for the unit's least or greatest slope.
  [[nodiscard]] virtual double preference(Index i) const = 0;
  /// The least squared distance of a column from the span of those before it, over the mean square.
  /// While it is far from 0 the point uses all its columns, and would gain from more.
  [[nodiscard]] virtual double weakest_column_share() const = 0;
  /// The output's rows, normalised.
  [[nodiscard]] virtual FloatMatrix p() const = 0;
};

}  // namespace kinkbound
