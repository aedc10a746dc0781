// The low-rank iteration for the dual of the semidefinite bound on one region:
//
//     maximise  <P, J0 Q> + sum_j h_j |P' b_j| |Q' a_j|     over P and Q of norm 1,
//
// where for a summed norm each row of Q has norm 1. Its value is under the least bound that M(y)
// can prove, and y_j = h_j |P' b_j| / |Q' a_j| tends to the best y. It runs in float32, since only
// y leaves it and the checker decides what y proves.
#pragma once

#include <span>
#include <vector>

#include "base/blas.hpp"
#include "base/random.hpp"
#include "proof/ridge/factors.hpp"
#include "proof/ridge/region.hpp"

namespace kinkbound {

/// The columns number a multiple of kLanes.
struct LowRank {
  FloatMatrix q;
  FloatMatrix p;
};

/// Adds random columns up to `rank`, small if there are columns already.
LowRank widened(const LowRank& point, const proof::Factors& factors, Index rank, Random& random);

class Relaxation {
 public:
  /// Allocates only when the shapes differ from the last call's.
  void start(const proof::Factors& factors, const proof::Region& region, const LowRank& point);
  /// Updates Q and then P, with momentum, and returns the value.
  double step();

  void save(LowRank& point) const;
  /// Sets the weights and the diagonal of a relaxation claim.
  void propose(proof::Claim& claim);

  [[nodiscard]] std::span<const Index> free_ridges() const { return free_; }
  /// The i-th free ridge's term in the value.
  [[nodiscard]] float score(Index i) const;
  /// From -1 to 1: how far the solution asks for the ridge's least or greatest slope.
  [[nodiscard]] float preferred_side(Index i) const;

 private:
  struct Side {
    void resize(Index ridges, Index size, Index rank);
    /// Sets row i, which follows those already set, to row j of the factor.
    void take(Index i, const Matrix& factor, const SparseRows<double>* sparse_factor, Index j);
    /// Fills the rows from `count` up to a multiple of kLanes with zeros.
    void pad(Index count);
    void extrapolate(Index ridges, float momentum);

    FloatMatrix rows;  ///< a_j or b_j of the free ridges, then zeros up to a multiple of kLanes
    SparseRows<float> sparse_rows;  ///< stand in for `rows` if `sparse`
    bool sparse = false;
    FloatMatrix point;
    FloatMatrix image;  ///< rows * point
    FloatMatrix previous_point;
    FloatMatrix previous_image;
    FloatVector squares;  ///< of the rows of `image`, plus `floors`
    FloatVector floors;   ///< keep y away from 0 and infinity
  };

  void gather(const proof::Factors& factors, const proof::Region& region);
  void ascend(Side& side, const Side& other, View<const float> fixed, FloatMatrix& gradient);
  float normalise(Side& side) const;
  void refresh(Side& side) const;

  Side a_;
  Side b_;
  bool summed_ = false;
  std::vector<Index> free_;
  Index padded_count_ = 0;
  FloatVector middles_;
  FloatVector half_ranges_;
  /// The part of J0 from the skip term and the ridges that are not free.
  FloatMatrix fixed_;
  bool has_fixed_ = false;
  FloatMatrix mixed_;
  FloatMatrix a_gradient_;
  FloatMatrix b_gradient_;
  double value_ = 0;
  int steps_since_restart_ = 0;
};

}  // namespace kinkbound
