// The linear map M whose norm an ellipsoid claim bounds by 1. docs/theory/wide.md has the proofs.
//
// Each entry of a hidden node has a middle slope m and two factors with a b >= h, its slopes'
// half-width. M takes one number s for each group of inputs and each hidden entry, and gives one
// number w for each hidden entry and each group of outputs:
//
//     input    z = C s
//     node     u = the sum of its terms A z;   w = b u;   z = m u + a s
//     output   w = R u
#pragma once

#include "proof/graph/back_substitution.hpp"
#include "proof/tree/claim.hpp"

namespace kinkbound::proof {

/// Vectors have one row for each entry of each node, and the groups come first in their nodes.
class DeviationMap {
 public:
  /// For each entry, at least the size of its z and of the adjoint of its u.
  struct Sizes {
    Vector tangents;
    Vector adjoints;
  };

  /// Called for each hidden node, just before its m, a and b are used.
  using Visit = std::function<void(Index node)>;

  /// None if the claim does not fit the ranges. Only the ranges' slopes are read. Every entry gets
  /// so much of a and b that `rounding` is likely to stay under `room` in a test.
  static std::optional<DeviationMap> of(const GraphProblem& problem, const Ranges& ranges,
                                        SliceRange slices, const Claim& claim, double room);

  [[nodiscard]] Index size() const { return middles_.size(); }
  /// Sets `w` to M s, for 1 or kLanes columns. With kLanes, the sizes are set too.
  void forward(
      const Matrix& s, Matrix& w, const Visit& visit = [](Index /*node*/) {});
  /// Replaces `w` by M' w.
  void backward(
      Matrix& w, const Visit& visit = [](Index /*node*/) {});
  /// Of the last two passes, summed over the columns.
  [[nodiscard]] const Sizes& sizes() const { return sizes_; }
  /// Two passes give M'(M(s + d1) + d2) + d3 exactly. Given a weighted sum of their sizes, and the
  /// sum of the weights, this is at least the lengths of the same sums of |d1|, |d2| and |d3|
  /// together, apart from 2^-51 |s| in d1. NaN or infinite after an overflow.
  [[nodiscard]] double rounding(const Sizes& sums, double weight) const;

 private:
  DeviationMap(const GraphProblem& problem, LinearOperator inputs, LinearOperator outputs);
  bool read_units(const Ranges& ranges, const Claim& claim);
  void drop_idle_entries();
  void make_room_for_rounding(double room);
  void plan_blocks();
  /// The sums of the absolute terms in each u and in each adjoint of z, for random vectors.
  Sizes typical_sums();
  /// Sets the node's part of `sums` to the sum of its absolute terms.
  void sum_ahead(Index index, const Vector& tangents, Vector& sums) const;
  /// The transpose: adds to its sources' parts.
  void add_behind(Index index, const Vector& adjoints, Vector& sums) const;
  [[nodiscard]] View<double> block(Index node, Index columns);

  const GraphProblem& problem_;
  /// C and R.
  LinearOperator inputs_;
  LinearOperator outputs_;
  /// m, a and b. All are 0 for an entry that plays no part.
  Vector middles_;
  Vector spreads_;
  Vector gains_;
  /// For each node, the relative error of its sums on the way forward, and on the way back.
  std::vector<double> forward_shares_;
  std::vector<double> backward_shares_;
  /// Nodes that are never needed together share their rows of `blocks_`.
  std::vector<Index> first_rows_;
  Vector blocks_;
  Sizes sizes_;
};

}  // namespace kinkbound::proof
