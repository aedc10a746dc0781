// The checker of general graphs: those with a coupling or an elementary function.
#pragma once

#include "proof/couplings/bound.hpp"
#include "proof/graph/problem_checker.hpp"
#include "proof/graph/taylor.hpp"

namespace kinkbound::proof {

/// Each claim finds its own ranges, so none are passed down the tree.
class GeneralRegionChecker : public RegionChecker {
 public:
  GeneralRegionChecker(const GraphProblem& problem, double safety_factor,
                       LeastRandomised* least_randomised)
      : least_randomised_(least_randomised),
        region_(problem, safety_factor),
        bound_(region_, safety_factor),
        taylor_(problem, safety_factor) {}

  [[nodiscard]] bool allows(const Split& split) const override;
  void enter(const Split& split, int side) override;
  void leave() override;
  double proved_bound(size_t tree, const Claim& claim) override;
  [[nodiscard]] std::int64_t path_bytes() const override { return 0; }

 private:
  friend class GeneralCursor;

  LeastRandomised* least_randomised_;
  GraphRegion region_;
  GeneralBound bound_;
  TaylorBound taylor_;
};

class GeneralCursor : public Cursor {
 public:
  GeneralCursor(const GraphProblem& problem, LeastRandomised* least_randomised, bool keep_claims)
      : Cursor(std::make_unique<GeneralRegionChecker>(problem, kSafetyFactorWhenFinding,
                                                      least_randomised),
               keep_claims),
        general_(static_cast<GeneralRegionChecker&>(checker())) {}

  [[nodiscard]] const GraphRegion& region() const { return general_.region_; }
  GeneralBound& tangents() { return general_.bound_; }
  /// What the last Taylor claim left behind.
  [[nodiscard]] const TaylorBound& taylor() const { return general_.taylor_; }

 private:
  GeneralRegionChecker& general_;
};

class GeneralChecker : public ProblemChecker {
 public:
  using ProblemChecker::ProblemChecker;

  /// Starts at the root.
  GeneralCursor& new_cursor();

 private:
  [[nodiscard]] ProofMethod method() const override { return ProofMethod::graph; }
  [[nodiscard]] std::unique_ptr<RegionChecker> region_checker(double safety_factor) const override {
    return std::make_unique<GeneralRegionChecker>(problem(), safety_factor, least_randomised());
  }
  std::vector<size_t> stated_trees(const CertificateHeader& header) override {
    changeable_problem().range_method = header.range_method;
    return {0};
  }
};

}  // namespace kinkbound::proof
