#include "proof/graph/checker.hpp"

#include "base/interrupt.hpp"
#include "kinkbound/error.hpp"
#include "model/question.hpp"
#include "proof/graph/emptiness.hpp"
#include "proof/graph/folding.hpp"
#include "proof/graph/norms.hpp"
#include "proof/graph/triangle.hpp"
#include "proof/witness_slope.hpp"

namespace kinkbound::proof {

GraphRegionChecker::GraphRegionChecker(const GraphProblem& problem, const Ranges& root_ranges,
                                       double safety_factor)
    : safety_factor_(safety_factor),
      region_(problem, safety_factor),
      substitution_(problem, safety_factor),
      ellipsoid_(problem, safety_factor),
      taylor_(problem, safety_factor) {
  region_.adopt_root_ranges(root_ranges);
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
  } else if (region_.ranges().empty) {
    bound = 0;
  } else if (claim.kind == Claim::Kind::triangle) {
    bound = triangle_bound(region_.problem(), region_.ranges(), region_.lines(), safety_factor_);
  } else if (claim.kind == Claim::Kind::ellipsoid) {
    bound = ellipsoid_.prove(region_.ranges(), region_.lines(), claim);
  } else if (claim.kind == Claim::Kind::folded) {
    bound =
        prove_folded(region_.problem(), region_.ranges(), region_.lines(), claim, safety_factor_);
  } else if (claim.kind == Claim::Kind::norms) {
    bound =
        bound_by_norms(region_.problem(), region_.ranges(), region_.lines(), claim, safety_factor_);
  }
  return bound >= 0 ? bound : kUnproved;
}

GraphChecker::GraphChecker(const Graph& graph, const Question& question, bool keep_claims)
    : Checker(checked_question(graph.inputs(), graph.outputs(), question), keep_claims),
      graph_(graph),
      problem_(graph, this->question()) {
  problem_.stop = [this] { return stopped(); };
  plant(1, 0);
}

GraphCursor& GraphChecker::new_cursor() {
  if (!root_ranges_) {
    root_ranges_ = GraphRegion(problem_, kSafetyFactorWhenFinding).ranges();
  }
  auto& cursor = add_cursor<GraphCursor>(problem_, *root_ranges_);
  cursor.seek(0, root(0));
  return cursor;
}

std::unique_ptr<RegionChecker> GraphChecker::region_checker(double safety_factor) const {
  return std::make_unique<GraphRegionChecker>(problem_, *root_ranges_, safety_factor);
}

double GraphChecker::slope_between(const Witness& witness) const {
  // That takes seconds in a large graph, and 0 is a lower bound too.
  try {
    const Interruptible scope(problem_.stop);
    return witness_slope(graph_, question(), witness);
  } catch (const Interrupted&) {
    return 0;
  }
}

std::vector<size_t> GraphChecker::best_trees(const std::vector<double>& /*bounds*/) const {
  return {0};
}

void GraphChecker::describe(const std::vector<size_t>& /*trees*/, CertificateHeader& header) const {
  header.format = kGraphFormat;
  header.fingerprint = fingerprint(graph_);
}

std::vector<size_t> GraphChecker::stated_trees(const CertificateHeader& /*header*/) {
  root_ranges_ = GraphRegion(problem_, kSafetyFactorWhenVerifying).ranges();
  return {0};
}

}  // namespace kinkbound::proof
