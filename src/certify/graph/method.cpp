#include "certify/graph/method.hpp"

#include "certify/graph/cost.hpp"
#include "certify/graph/explorer.hpp"
#include "certify/graph/norm_advice.hpp"
#include "certify/graph/root_bound.hpp"
#include "certify/norm_product.hpp"

namespace kinkbound {
namespace {

/// How near to the relaxation's optimum the first bound is brought. The last digits cost the most,
/// so a proof of more multiplications than kCheapProof settles for less.
constexpr double kFinestTolerance = 6e-4;
constexpr double kCoarsestTolerance = 1.8e-2;
constexpr double kToleranceGrowth = 0.9;
constexpr double kCheapProof = 1e9;
/// For the first bounds of all the Jacobian's lines together.
constexpr double kLineWork = 6e10;
constexpr double kSweepsPerLine = 40;
constexpr double kToleranceOfAGroup = 0.05;

}  // namespace

// Splits the cursor's lines into equal groups, and bounds each.
void GraphMethod::bound_lines(proof::GraphCursor& cursor,
                              Index groups,  // NOLINT(misc-no-recursion)
                              double inherited, const std::function<bool()>& stop) {
  const proof::LineRange lines = cursor.region().lines();
  if (groups > 1) {
    const auto middle =
        static_cast<std::int32_t>(lines.first + lines.size() * (groups / 2) / groups);
    cursor.split({.index = middle, .kind = proof::Split::Kind::line});
    for (const int side : {0, 1}) {
      cursor.descend(side);
      bound_lines(cursor, (groups + side) / 2, inherited, stop);
      cursor.ascend(-1);
    }
    return;
  }
  SweepPoint point = widened({}, checker_.problem().inputs(), kLanes, random_);
  const bool first = inherited == proof::kUnproved;
  if (first || !stop()) {
    cursor.prove({}, 0);
  }
  if (first || (!stop() && std::min(inherited, cursor.bound()) > largest_value_)) {
    const bool sum = is_sum(checker_.problem(), lines);
    const RootGoal goal{sum ? kToleranceOfAGroup : tolerance_, sum ? 0 : largest_value_};
    const double value = bound_from_scratch(cursor, *sweeps_, goal, point, random_, stop);
    if (first || (!sum && value > largest_value_)) {
      largest_value_ = sum ? 0 : value;
      outputs_ = sweeps_->p();
    }
  }
  leaves_.push_back({std::min(inherited, cursor.bound()), cursor.node(), 0,
                     std::make_shared<const SweepPoint>(std::move(point))});
}

void GraphMethod::bound_by_ellipsoids(proof::GraphCursor& cursor,
                                      const std::function<bool()>& stop) {
  const proof::GraphProblem& problem = checker_.problem();
  const double work = proof_work(problem, cursor.ranges(), problem.inputs());
  tolerance_ = std::clamp(kFinestTolerance * std::pow(work / kCheapProof, kToleranceGrowth),
                          kFinestTolerance, kCoarsestTolerance);
  sweeps_ = Sweeps::make(problem);
  bound_lines(cursor, 1, proof::kUnproved, stop);
  const double line_work = work + kSweepsPerLine * 2 * kLanes * pass_work(problem);
  const Index groups = std::min(problem.lines.count(), static_cast<Index>(kLineWork / line_work));
  if (groups > 1 && !problem.lines.by_signs() && !stop()) {
    leaves_.clear();
    bound_lines(cursor, groups, std::min(cursor.bound(), std::numeric_limits<double>::max()), stop);
  }
  sweeps_.reset();
  std::sort(leaves_.rbegin(), leaves_.rend());
}

std::vector<OpenNode> GraphMethod::bound_roots(const std::function<bool()>& stop) {
  const proof::GraphProblem& problem = checker_.problem();
  proof::GraphCursor& cursor = checker_.new_cursor();
  node_work_ = kinkbound::node_work(problem, cursor.ranges());
  const auto affords = [&](const auto& cost, double seconds) {
    return affords_ellipsoids(problem, cost(problem, cursor.ranges(), problem.inputs()), seconds);
  };
  if (!affords(ellipsoid_cost, 0)) {
    prove_by_norms(cursor);
  }
  const double of_norms = cursor.bound();
  const double seconds = options_.quick ? 0 : options_.time_limit;
  if (affords(ellipsoid_cost, seconds) || affords(folded_cost, seconds)) {
    bound_by_ellipsoids(cursor, stop);
  } else {
    cursor.prove({}, 0);
    leaves_.push_back({cursor.bound(), cursor.node(), 0, nullptr});
  }
  by_norms_ =
      !leaves_[0].warm_start || (of_norms < proof::kUnproved && of_norms <= leaves_[0].bound);
  // In the inf-norm the sweeps of one line say nothing of the other outputs.
  const bool useful = outputs_.allFinite() && !is_sum(problem, {0, problem.lines.count()});
  search_.emplace(problem, cursor.ranges(), useful ? outputs_ : FloatMatrix(), leaves_[0].bound,
                  options_);
  return std::move(leaves_);
}

std::unique_ptr<NodeSolver> GraphMethod::new_solver(Incumbent& incumbent,
                                                    std::function<bool()> stop) {
  return std::make_unique<GraphExplorer>(checker_.new_cursor(), incumbent, std::move(stop));
}

void GraphMethod::describe(CertifyResult& result) const {
  result.method = by_norms_ ? BoundMethod::layer_norms : BoundMethod::ellipsoids;
  result.norm_product = norm_product_unless_stopped(checker_.problem(), checker_.question());
}

}  // namespace kinkbound
