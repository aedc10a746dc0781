#include "certify/cells/method.hpp"

#include "certify/graph/walls.hpp"
#include "certify/norm_product.hpp"
#include "certify/splitting.hpp"

namespace kinkbound {
namespace {

/// About a fifth of what one thread does in a second.
constexpr double kDiveWorkPerSecond = 2e9;
constexpr double kMostDiveSeconds = 100;
constexpr double kTypicalNodeWork = 1e5;
constexpr double kFirstSlack = 2;
constexpr double kSecondSlack = 16;
/// Of the first bound, and of the slope of samples. With more, the walls are too blurred.
constexpr double kHarmlessRoundingShare = 1e-7;
constexpr double kMostRoundingShare = 2e-3;

/// Splits into orthants, for the inputs that reach far beyond the kinks.
std::vector<proof::Split> plan_orthants(const proof::GraphProblem& problem, double scale) {
  std::vector<proof::Split> splits;
  for (std::int32_t k = 0; k < problem.inputs() && problem.domain.radius() == 0; ++k) {
    if (const std::optional<double> length =
            scale_of_vast_side(proof::bounds_of_input(problem.domain, k), scale)) {
      splits.push_back({*length, k, 0, proof::Split::Kind::chart});
    }
  }
  return splits;
}

}  // namespace

std::vector<OpenNode> CellMethod::bound_roots(const std::function<bool()>& stop) {
  if (!checker_.fold(settings_)) {
    return {};
  }
  proof::CellCursor& cursor = checker_.new_cursor();
  proof::CellRegion& region = cursor.region();
  const double value = region.relax(proof::kUnproved);
  if (!std::isfinite(value)) {
    return {};
  }
  const double scale = kink_scale(checker_.problem());
  search_.emplace(checker_, scale, options_);
  if (!(region.rounding() <= kHarmlessRoundingShare * value)) {
    search_->explore(proof::kUnproved, stop);
    if (!(region.rounding() <= kMostRoundingShare * search_->slope())) {
      return {};
    }
  }
  proof::Claim claim;
  claim.reset(proof::Claim::Kind::cell);
  for (const double bound : {kFirstSlack * value, kSecondSlack * value, region.absolute_bound()}) {
    claim.bound = bound;
    if (cursor.prove(claim, bound)) {
      break;
    }
  }
  shared_.orthants = plan_orthants(checker_.problem(), scale);
  dive_work_ = kDiveWorkPerSecond * std::min(options_.time_limit, kMostDiveSeconds);
  return {{cursor.bound(), cursor.node(), 0, nullptr}};
}

std::unique_ptr<NodeSolver> CellMethod::new_solver(Incumbent& incumbent,
                                                   std::function<bool()> stop) {
  return std::make_unique<CellExplorer>(checker_.new_cursor(), checker_.problem(), shared_,
                                        incumbent, std::move(stop));
}

double CellMethod::node_work() const { return kTypicalNodeWork; }

void CellMethod::describe(CertifyResult& result) const {
  result.method = BoundMethod::cells;
  result.norm_product = norm_product_unless_stopped(checker_.problem(), checker_.question());
}

}  // namespace kinkbound
