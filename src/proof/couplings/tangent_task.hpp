// One bound by ellipsoids on a tangent graph, and the numbers that prove it.
#pragma once

#include <array>

#include "proof/couplings/tangent_graph.hpp"

namespace kinkbound::proof {

class TangentTask {
 public:
  /// For `part` of the `slices` of the Jacobian of node `last`'s pre-activation. What it is given
  /// by reference must outlive it.
  TangentTask(const GraphProblem& problem, const Ranges& ranges, Index last, JacobianSlices slices,
              SliceRange part, CurvedLayer& curved, double safety_factor);

  /// Null if a slope has no bound.
  const TangentGraph* graph(Forms forms);
  /// Those whose graphs may differ, the likeliest to be best first.
  [[nodiscard]] std::vector<Forms> useful_forms() const;
  [[nodiscard]] SliceRange part() const { return part_; }

  /// `claim` is about the graph of these forms. Returns the bound that it proves.
  double prove(Forms forms, const Claim& claim);
  /// The same from the numbers that a certificate holds. If `stated` is not 0, the bound may be as
  /// large as that.
  double prove(std::span<const double> numbers, double stated);

  /// The best that has been proved, and its numbers.
  [[nodiscard]] double bound() const { return bound_; }
  [[nodiscard]] const std::vector<double>& numbers() const { return numbers_; }
  [[nodiscard]] bool is_randomised() const { return !numbers_.empty() && numbers_[1] != 0; }

 private:
  const GraphProblem& problem_;
  const Ranges& ranges_;
  Index last_;
  JacobianSlices slices_;
  SliceRange part_;
  CurvedLayer& curved_;
  double safety_factor_;
  std::array<std::optional<TangentGraph>, 4> graphs_;
  double bound_ = kUnproved;
  std::vector<double> numbers_;
};

}  // namespace kinkbound::proof
