#include "proof/cells/checker.hpp"

#include "kinkbound/error.hpp"

namespace kinkbound::proof {

bool CellChecker::fold(CellSettings settings) {
  cells_ = CellProblem::make(problem(), settings);
  return cells_ != nullptr;
}

CellCursor& CellChecker::new_cursor() {
  auto& cursor = add_cursor<CellCursor>(std::cref(*cells_));
  cursor.seek(0, root(0));
  return cursor;
}

// A certificate holds no multipliers. Where the checker's own are not as good as the finder's
// were, it splits the leaf further.
std::unique_ptr<RegionChecker> CellChecker::region_checker(double /*safety_factor*/) const {
  constexpr std::int64_t kMostSplitsOfALeaf = 4096;
  std::unique_ptr<CellRegion> region = cells_->new_region();
  region->allow_splits(kMostSplitsOfALeaf);
  return region;
}

std::vector<size_t> CellChecker::stated_trees(const CertificateHeader& /*header*/) {
  if (cells_ == nullptr && !fold()) {
    if (stopped()) {
      throw Interrupted();
    }
    throw CertificateRejected("the certificate is about cells, which this network does not suit");
  }
  return {0};
}

}  // namespace kinkbound::proof
