// Branch and bound on a general graph: on the Jacobian's slices, on the input box, and on a unit
// where one matters more than halving the box could.
#pragma once

#include "certify/couplings/advisor.hpp"
#include "certify/dive.hpp"
#include "certify/probe_record.hpp"
#include "proof/couplings/checker.hpp"

namespace kinkbound {

/// Bounds the region at a cursor, and chooses its split.
class GeneralLeaf {
 public:
  GeneralLeaf(proof::GeneralCursor& cursor, const std::function<bool()>& stop);

  /// Each is true if the cursor's bound is then at most `threshold`.
  bool prove_empty();
  bool prove_by_taylor(double target, double threshold);
  bool prove_by_tangents(const TangentAdvisor::Goal& goal, double threshold);

  [[nodiscard]] bool has_taylor_bounds() const;
  [[nodiscard]] const TangentAdvisor::Findings& findings() const { return advisor_.findings(); }
  [[nodiscard]] std::optional<proof::Split> split_of_slices() const;
  /// After `prove_by_tangents`.
  [[nodiscard]] std::optional<proof::Split> split_of_unit() const;
  /// `after_taylor`: whether the last Taylor bound was of this region.
  [[nodiscard]] std::optional<proof::Split> split_of_box(bool after_taylor) const;

 private:
  proof::GeneralCursor& cursor_;
  const proof::GraphRegion& region_;
  const proof::GraphProblem& problem_;
  TangentAdvisor advisor_;
  /// How much each input moves the first nodes that bend.
  Vector sensitivities_;
  proof::Claim claim_;
};

class GeneralExplorer : public Dive<proof::GeneralCursor> {
 public:
  GeneralExplorer(proof::GeneralCursor& cursor, Incumbent& incumbent, std::function<bool()> stop);

 private:
  void dive() override;
  void visit(double inherited, int level);
  /// None if the region is bounded well enough, or cannot be split.
  std::optional<proof::Split> examine(double inherited);

  GeneralLeaf leaf_;
  bool smooth_;
  /// For each depth of the tree: how often ellipsoids did what a Taylor bound could not.
  std::vector<ProbeRecord> records_;
  std::int64_t nodes_ = 0;
};

}  // namespace kinkbound
