// A proved bound on the size of a network's outputs, for networks whose units nearly cancel in
// pairs. With z and z' the inputs of two paired units and s their activation,
//
//     a s(z) + a' s(z')  =  a (s(z) - s(z')) + (a + a') s(z'),
//
// and s(z) - s(z') is z - z' times a slope of s. Each term is a line in x plus a remainder. The
// remainders are bounded one by one, or together by an operator norm, since they cannot all peak at
// one x.
#pragma once

#include <utility>
#include <vector>

#include "kinkbound/network.hpp"
#include "kinkbound/question.hpp"
#include "proof/value_norm.hpp"

namespace kinkbound::proof {

/// Units with one activation. No unit is in two pairs.
using UnitPairs = std::vector<std::pair<Index, Index>>;

/// The points center + radii * u, entry by entry, for u in the unit cube or the unit ball.
struct ValueCell {
  Vector center;
  Vector radii;
  bool round = false;
};

/// The least cell around a box, but for rounding.
ValueCell cell_around(const Vector& lower, const Vector& upper);

/// A crude bound on the Lipschitz constant of a network with no skip term, in one pass over the
/// weights: the sum of its units' own constants.
double slope_by_units(const Network& network, const Question& checked);

class ValueBound {
 public:
  /// `network` has no skip term and no output bias, and must outlive this.
  ValueBound(const Network& network, const Question& checked, UnitPairs pairs);

  /// At least the norm of the chosen outputs on the cell. Infinite on overflow. `thorough` also
  /// tries the operator norms, which cost a factor of the dimension more.
  [[nodiscard]] double on(const ValueCell& cell, bool thorough) const;

 private:
  struct Term;
  [[nodiscard]] std::vector<Term> terms(const ValueCell& cell) const;
  [[nodiscard]] double sum_of(const std::vector<Term>& terms, const ValueCell& cell,
                              double joint_share, int rounds) const;
  bool add_joint_block(EllipsoidSum& sum, const std::vector<const Term*>& joint,
                       const ValueCell& cell) const;

  const Network& network_;
  Norm norm_;
  UnitPairs pairs_;
  std::vector<Index> unpaired_;
  /// One row for each unit and then one for each pair, which has z - z' and a + a'. Every entry is
  /// within one rounding of the exact one.
  Matrix rows_;
  Vector biases_;
  Matrix outputs_;
};

}  // namespace kinkbound::proof
