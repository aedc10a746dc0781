// The checker of piecewise-linear graphs with few inputs.
#pragma once

#include "proof/cells/region.hpp"
#include "proof/graph/problem_checker.hpp"

namespace kinkbound::proof {

class CellCursor : public Cursor {
 public:
  CellCursor(const std::reference_wrapper<const CellProblem>& cells, bool keep_claims)
      : Cursor(cells.get().new_region(), keep_claims) {}

  /// For its advice. Splits and claims go through the cursor.
  [[nodiscard]] CellRegion& region() { return static_cast<CellRegion&>(checker()); }
};

class CellChecker : public ProblemChecker {
 public:
  using ProblemChecker::ProblemChecker;

  /// Must come first. False as `CellProblem::make` is null.
  bool fold(CellSettings settings = {});
  [[nodiscard]] const CellProblem& cells() const { return *cells_; }
  /// Starts at the root.
  CellCursor& new_cursor();

 private:
  [[nodiscard]] ProofMethod method() const override { return ProofMethod::cells; }
  [[nodiscard]] std::unique_ptr<RegionChecker> region_checker(double safety_factor) const override;
  std::vector<size_t> stated_trees(const CertificateHeader& header) override;

  std::unique_ptr<CellProblem> cells_;
};

}  // namespace kinkbound::proof
