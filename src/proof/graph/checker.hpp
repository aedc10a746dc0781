// The checker of networks of any depth and any number of inputs.
#pragma once

#include "proof/graph/box_halving.hpp"
#include "proof/graph/ellipsoid.hpp"
#include "proof/graph/known_ranges.hpp"
#include "proof/graph/problem_checker.hpp"
#include "proof/graph/taylor.hpp"

namespace kinkbound::proof {

class GraphRegionChecker : public RegionChecker {
 public:
  /// `least_randomised` is lowered to the bound of each randomised claim that passes.
  GraphRegionChecker(const GraphProblem& problem, const Ranges& root_ranges, double safety_factor,
                     LeastRandomised* least_randomised);

  [[nodiscard]] bool allows(const Split& split) const override { return region_.allows(split); }
  void enter(const Split& split, int side) override { region_.enter(split, side); }
  void leave() override { region_.leave(); }
  double proved_bound(size_t tree, const Claim& claim) override;
  [[nodiscard]] std::int64_t path_bytes() const override { return region_.path_bytes(); }

 private:
  friend class GraphCursor;

  double prove_by_test(const Claim& claim);

  double safety_factor_;
  LeastRandomised* least_randomised_;
  GraphRegion region_;
  BackSubstitution substitution_;
  EllipsoidBound ellipsoid_;
  TaylorBound taylor_;
  BoxHalving halving_;
};

class GraphCursor : public Cursor {
 public:
  GraphCursor(const GraphProblem& problem, const Ranges& root_ranges,
              LeastRandomised* least_randomised, bool keep_claims)
      : Cursor(std::make_unique<GraphRegionChecker>(problem, root_ranges, kSafetyFactorWhenFinding,
                                                    least_randomised),
               keep_claims),
        graph_(static_cast<GraphRegionChecker&>(checker())) {}

  [[nodiscard]] const GraphRegion& region() const { return graph_.region_; }
  const Ranges& ranges() { return graph_.region_.ranges(); }
  /// What the last Taylor claim left behind.
  [[nodiscard]] const TaylorBound& taylor() const { return graph_.taylor_; }
  BoxHalving& halving() { return graph_.halving_; }

 private:
  GraphRegionChecker& graph_;
};

class GraphChecker : public ProblemChecker {
 public:
  using ProblemChecker::ProblemChecker;

  /// Before any cursor, if at all: simplifies the problem, and gives its ranges about so many
  /// multiplications on patches.
  void prepare(double patch_work);
  /// Before `prepare`, which takes the root's ranges from `known` if they fit. It must outlive
  /// that.
  void start_from(const KnownRanges& known) { known_ranges_ = &known; }
  /// Starts at the root.
  GraphCursor& new_cursor();

 private:
  [[nodiscard]] ProofMethod method() const override { return ProofMethod::graph; }
  [[nodiscard]] std::unique_ptr<RegionChecker> region_checker(double safety_factor) const override;
  std::vector<size_t> stated_trees(const CertificateHeader& header) override;
  [[nodiscard]] Preparation preparation() const override { return preparation_; }

  /// All cursors share the work of the root's ranges, and so do all threads that verify.
  std::optional<Ranges> root_ranges_;
  Preparation preparation_;
  const KnownRanges* known_ranges_ = nullptr;
};

}  // namespace kinkbound::proof
