// Finds the nodes that only select: gathers, concatenations and maxima.
//
// max(a, b) is stored as b + relu(a - b). Its tangent is that of a, that of b, or a mean of the
// two, but a bound that takes one step at a time does not see b cancel. So each ReLU is set on and
// off in turn, and the entries' whole coefficients are added up exactly.
#pragma once

#include <optional>

#include "proof/graph/problem.hpp"

namespace kinkbound::proof {

class Selections {
 public:
  explicit Selections(const GraphProblem& problem);

  /// Earlier values, by their number among all nodes' entries, such that the tangent of this
  /// entry's pre-activation is at most the largest of theirs in size. Null if none are found.
  const std::vector<Index>* of(Index node, Index entry);

 private:
  /// By rising number, each value with its coefficient.
  using Sum = std::vector<std::pair<Index, int>>;

  [[nodiscard]] Sum with_pre_activation(Sum sum, Index node, Index entry, int coefficient) const;

  const GraphProblem& problem_;
  /// For each node: whether it only adds and subtracts, perhaps before a ReLU.
  std::vector<bool> sums_up_;
  std::vector<Sum> pending_;
  std::vector<Index> found_;
};

}  // namespace kinkbound::proof
