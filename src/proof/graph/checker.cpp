#include "proof/graph/checker.hpp"

#include "kinkbound/error.hpp"
#include "proof/graph/emptiness.hpp"
#include "proof/graph/folding.hpp"
#include "proof/graph/norms.hpp"
#include "proof/graph/patches.hpp"
#include "proof/graph/randomised.hpp"
#include "proof/graph/simplify.hpp"
#include "proof/graph/triangle.hpp"

namespace kinkbound::proof {

GraphRegionChecker::GraphRegionChecker(const GraphProblem& problem, const Ranges& root_ranges,
                                       double safety_factor, LeastRandomised* least_randomised)
    : safety_factor_(safety_factor),
      least_randomised_(least_randomised),
      region_(problem, safety_factor),
      substitution_(problem, safety_factor),
      ellipsoid_(problem, safety_factor),
      taylor_(problem, safety_factor),
      halving_(problem, safety_factor) {
  region_.adopt_root_ranges(root_ranges);
}

double GraphRegionChecker::prove_by_test(const Claim& claim) {
  const double bound = prove_randomised(region_.problem(), region_.ranges(), region_.slices(),
                                        claim, safety_factor_);
  least_randomised_->lower_to(bound);
  return bound;
}

double GraphRegionChecker::proved_bound(size_t /*tree*/, const Claim& claim) {
  double bound = kUnproved;
  if (claim.kind == Claim::Kind::empty) {
    // The inherited ranges are at hand, and mostly do.
    const Ranges* inherited = region_.inherited_ranges();
    const auto proves = [&](const Ranges& ranges) {
      return proves_empty(region_, ranges, claim.multipliers, substitution_);
    };
    bound = (inherited != nullptr && proves(*inherited)) || proves(region_.ranges()) ? 0 : bound;
  } else if (claim.kind == Claim::Kind::taylor) {
    bound = taylor_.prove(region_, claim.bound);
  } else if (claim.kind == Claim::Kind::halving) {
    bound = halving_.prove(region_, claim.bound);
  } else if (region_.ranges().empty) {
    bound = 0;
  } else if (claim.kind == Claim::Kind::triangle) {
    bound = triangle_bound(region_.problem(), region_.ranges(), region_.slices(), safety_factor_);
  } else if (claim.kind == Claim::Kind::ellipsoid) {
    bound = ellipsoid_.prove(region_.ranges(), region_.slices(), claim);
  } else if (claim.kind == Claim::Kind::folded) {
    bound =
        prove_folded(region_.problem(), region_.ranges(), region_.slices(), claim, safety_factor_);
  } else if (claim.kind == Claim::Kind::randomised) {
    bound = prove_by_test(claim);
  } else if (claim.kind == Claim::Kind::norms) {
    bound = bound_by_norms(region_.problem(), region_.ranges(), region_.slices(), claim,
                           safety_factor_);
  }
  return bound >= 0 ? bound : kUnproved;
}

void GraphChecker::prepare(double patch_work) {
  preparation_.simplified = simplify(changeable_problem());
  root_ranges_ = known_ranges_ != nullptr ? known_ranges_->ranges_for(problem()) : std::nullopt;
  // Simplified rounds of maxima have narrower ranges.
  if (!root_ranges_ || preparation_.simplified) {
    root_ranges_ =
        root_ranges_within(problem(), kSafetyFactorWhenFinding, patch_work, preparation_);
  }
}

GraphCursor& GraphChecker::new_cursor() {
  if (!root_ranges_) {
    root_ranges_ = root_ranges(problem(), kSafetyFactorWhenFinding, {});
  }
  auto& cursor = add_cursor<GraphCursor>(problem(), *root_ranges_, least_randomised());
  cursor.seek(0, root(0));
  return cursor;
}

std::unique_ptr<RegionChecker> GraphChecker::region_checker(double safety_factor) const {
  return std::make_unique<GraphRegionChecker>(
      problem(),
      safety_factor == kSafetyFactorWhenVerifying
          ? *root_ranges_
          : root_ranges(problem(), safety_factor, preparation_),
      safety_factor, least_randomised());
}

std::vector<size_t> GraphChecker::stated_trees(const CertificateHeader& header) {
  changeable_problem().range_method = header.range_method;
  if (header.format == kGraphFormat) {
    substitute_at_any_depth();
  }
  preparation_ = header.preparation;
  const std::vector<std::int16_t>& depths = preparation_.patch_depths;
  if (preparation_.simplified) {
    simplify(changeable_problem());
  }
  if (!depths.empty() && std::ssize(depths) != problem().size()) {
    throw CertificateRejected("the certificate's preparation does not fit this network");
  }
  root_ranges_ = root_ranges(problem(), kSafetyFactorWhenVerifying, preparation_);
  return {0};
}

}  // namespace kinkbound::proof
