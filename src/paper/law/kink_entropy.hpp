// The size of a net among the two-layer networks with a given number of kinks.
#pragma once

#include "paper/law/claim.hpp"

namespace kinkbound::law {

class KinkEntropy {
 public:
  /// H: every weight vector lies in R^d.
  static KinkEntropy of_networks(const FloorClaim& claim, double kinks);
  /// H0: the networks up to a rotation, so that the j-th weight vector lies in R^j.
  static KinkEntropy of_profiles(const FloorClaim& claim, double kinks);

  /// The logarithm of the size of a net of this mesh among those with this constant.
  double operator()(double lipschitz, double mesh) const;

 private:
  KinkEntropy(const FloorClaim& claim, double kinks, double unit_dim, double linear_dim);

  GoodEvents events_;
  double kinks_;
  /// The dimension of a unit's weights, on average, and that of the linear part.
  double unit_dim_;
  double linear_dim_;
  /// The choices of the units' types, less their orderings.
  double log_arrangements_;
};

}  // namespace kinkbound::law
