// Bounds on the norm of every Jacobian in a region. With J0 the Jacobian at the middle slopes and
// h_j half the slope range of ridge j, for all p, q and y > 0,
//
//     2 <p, J q>  <=  (q, p)' M(y) (q, p),   M(y) = [ sum y_j a_j a_j'   J0'                   ]
//                                                   [ J0                 sum h_j^2/y_j b_j b_j']
//
// so a diagonal matrix that dominates M(y) bounds the norm. The factors' `slack` is added to each
// bound. It covers the rounding of b_j, the skip term, the slopes and J0, as a chain of ridges + 16
// operations on |skip|_F + sum_j max |slope_j| |a_j| |b_j|.
#pragma once

#include <span>
#include <vector>

#include "base/blas.hpp"
#include "proof/ridge/factors.hpp"
#include "proof/ridge/region.hpp"

namespace kinkbound::proof {

/// Holds <normal, q>^2 <= cost |q|^2 for the directions q that count.
struct TangentCut {
  std::span<const double> normal;
  double cost = 0;
};

class NormBound {
 public:
  NormBound(const Region& region, double safety_factor)
      : region_(region), safety_factor_(safety_factor) {}

  void use(const Factors& factors);

  /// J0, within `slack` of the true one in the factors' norm.
  View<const double> middle_jacobian();
  double by_triangle_inequality();
  /// Whether the claim's weights and diagonal prove its bound.
  bool by_relaxation(const Claim& claim, const TangentCut& tangent);

 private:
  bool form_blocks(const std::vector<float>& weights);
  bool set_diagonal(const Claim& claim);
  /// Calls flush(left, right) on blocks of the rows scale(j).first * left_j and
  /// scale(j).second * right_j, over the listed ridges. Sparse left rows are not filled in.
  template <typename Scale, typename Flush>
  void in_blocks(const Matrix& left, const Matrix& right, const Scale& scale, const Flush& flush);

  const Region& region_;
  double safety_factor_;
  const Factors* factors_ = nullptr;
  std::vector<Index> listed_;
  Matrix left_block_;
  Matrix right_block_;
  /// The three blocks of M(y), with padded rows, and what they were formed for.
  Matrix jacobian_;
  Matrix a_gram_;
  Matrix b_gram_;
  std::uint64_t jacobian_stamp_ = 0;
  std::uint64_t gram_stamp_ = 0;
  std::vector<float> gram_weights_;
  Vector diagonal_;
  Matrix work_;
};

}  // namespace kinkbound::proof
