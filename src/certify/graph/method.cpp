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
/// For the first bounds of all the Jacobian's slices together.
constexpr double kSliceWork = 6e10;
constexpr double kIterationsPerSlice = 40;
constexpr double kToleranceOfAGroup = 0.05;
/// Multiplications for the ranges on patches and for a tested bound: these, or so many for each
/// second of the time limit. They do not depend on the clock, so that a seed repeats its bracket.
constexpr double kLeastPatchWork = 6e10;
constexpr double kPatchWorkPerSecond = 1e10;
constexpr double kLeastTestWork = 1e11;
constexpr double kTestWorkPerSecond = 1.5e10;
/// Beyond this even the coarsest test would run far past the time limit.
constexpr double kMostTestWorkPerSecond = 1e11;
/// The test's room in a first bracket, and where no tree can follow to use the time.
constexpr double kFirstRoom = 4e-3;
constexpr double kFinalRoom = 1e-3;
/// Most slices need only a coarse bound.
constexpr double kShareOfASlice = 0.2;
/// A proof with no randomness is preferred until it costs this many times more.
constexpr double kWorthOfCertainty = 1.5;

double seconds_to_plan_for(const CertifyOptions& options) {
  return options.quick ? 0 : options.time_limit;
}

}  // namespace

bool GraphMethod::choose_proof(const proof::Ranges& ranges) {
  const proof::GraphProblem& problem = checker_.problem();
  const double seconds = seconds_to_plan_for(options_);
  const auto affords = [&](const auto& cost) {
    return affords_ellipsoids(problem, cost(problem, ranges, problem.inputs()), seconds);
  };
  can_branch_ = affords(ellipsoid_cost) || affords(folded_cost);
  const bool last =
      !options_.quick && !can_branch_ && !is_sum(problem, {0, problem.slices.count()});
  const TestPlan plan = plan_test(problem, std::max(kLeastTestWork, kTestWorkPerSecond * seconds),
                                  last ? kFinalRoom : kFirstRoom);
  // Dense ellipsoids bound each output of a group, where the test bounds only their 2-norm.
  const bool too_many_rows =
      problem.slices.output_norm() == Norm::linf &&
      static_cast<double>(problem.outputs() - 1) * kShareOfASlice * plan.work > kSliceWork;
  if (can_branch_
          ? !too_many_rows &&
                proof_work(problem, ranges, problem.inputs()) > kWorthOfCertainty * plan.work
          : options_.quick || plan.work <= kMostTestWorkPerSecond * std::max(seconds, 1.0)) {
    test_ = plan;
  }
  return can_branch_ || test_;
}

// Returns the iterations' value.
double GraphMethod::bound_group(proof::GraphCursor& cursor, Iterate& point,
                                const std::function<bool()>& stop) {
  const proof::SliceRange slices = cursor.region().slices();
  const bool sum = is_sum(checker_.problem(), slices);
  const double enough = sum ? 0 : largest_value_;
  if (test_) {
    TestPlan plan = *test_;
    plan.room = std::max(plan.room, sum ? kToleranceOfAGroup / 2 : 0);
    const auto prove = [&](const proof::Claim& claim) { return cursor.prove(claim, claim.bound); };
    const double value = bound_by_test(
        {checker_.problem(), cursor.ranges(), slices, plan, prove, stop, cursor.bound(), enough},
        *low_rank_, point, random_);
    if (!can_branch_ || cursor.bound() <= 2 * value) {
      return value;
    }
  }
  return bound_from_scratch(cursor, *low_rank_, {sum ? kToleranceOfAGroup : tolerance_, enough},
                            point, random_, stop);
}

// Splits the cursor's slices into equal groups, and bounds each.
void GraphMethod::bound_slices(proof::GraphCursor& cursor,
                               Index groups,  // NOLINT(misc-no-recursion)
                               double inherited, const std::function<bool()>& stop) {
  const proof::SliceRange slices = cursor.region().slices();
  if (groups > 1) {
    const auto middle =
        static_cast<std::int32_t>(slices.first + slices.size() * (groups / 2) / groups);
    cursor.split({.index = middle, .kind = proof::Split::Kind::slice});
    for (const int side : {0, 1}) {
      cursor.descend(side);
      bound_slices(cursor, (groups + side) / 2, inherited, stop);
      cursor.ascend(-1);
    }
    return;
  }
  Iterate point = widened({}, checker_.problem().inputs(), kLanes, random_);
  const bool first = inherited == proof::kUnproved;
  if (first || !stop()) {
    cursor.prove({}, 0);
  }
  if (first || (!stop() && std::min(inherited, cursor.bound()) > largest_value_)) {
    const bool sum = is_sum(checker_.problem(), slices);
    const double value = bound_group(cursor, point, stop);
    if (first || (!sum && value > largest_value_)) {
      largest_value_ = sum ? 0 : value;
      outputs_ = low_rank_->p();
    }
  }
  leaves_.push_back({std::min(inherited, cursor.bound()), cursor.node(), 0,
                     std::make_shared<const Iterate>(std::move(point))});
}

void GraphMethod::bound_by_ellipsoids(proof::GraphCursor& cursor,
                                      const std::function<bool()>& stop) {
  const proof::GraphProblem& problem = checker_.problem();
  const double work = proof_work(problem, cursor.ranges(), problem.inputs());
  tolerance_ = std::clamp(kFinestTolerance * std::pow(work / kCheapProof, kToleranceGrowth),
                          kFinestTolerance, kCoarsestTolerance);
  low_rank_ = LowRankSolver::make(problem);
  const double slice_work = test_ ? kShareOfASlice * test_->work
                                  : work + kIterationsPerSlice * 2 * kLanes * pass_work(problem);
  const double all_work =
      std::max(kSliceWork, can_branch_ ? 0 : kTestWorkPerSecond * seconds_to_plan_for(options_));
  const auto groups = static_cast<Index>(
      std::min(static_cast<double>(problem.slices.count()), all_work / slice_work));
  const bool in_groups = groups > 1 && !problem.slices.by_signs();
  if (test_ && in_groups && groups < problem.slices.count()) {
    // Iterations that never settle would take the work that was planned for a group many times
    // over.
    test_->iteration_work = std::min(test_->iteration_work, slice_work);
  }
  bound_slices(cursor, 1, proof::kUnproved, stop);
  if (in_groups && !stop()) {
    leaves_.clear();
    bound_slices(cursor, groups, std::min(cursor.bound(), std::numeric_limits<double>::max()),
                 stop);
  }
  low_rank_.reset();
  std::sort(leaves_.rbegin(), leaves_.rend());
}

std::vector<OpenNode> GraphMethod::bound_roots(const std::function<bool()>& stop) {
  const proof::GraphProblem& problem = checker_.problem();
  checker_.prepare(std::max(kLeastPatchWork, kPatchWorkPerSecond * seconds_to_plan_for(options_)));
  proof::GraphCursor& cursor = checker_.new_cursor();
  node_work_ = kinkbound::node_work(problem, cursor.ranges());
  by_norms_ = !choose_proof(cursor.ranges());
  if (by_norms_) {
    cursor.prove({}, 0);
    leaves_.push_back({cursor.bound(), cursor.node(), 0, nullptr});
  } else {
    bound_by_ellipsoids(cursor, stop);
  }
  // The layers' norms win where their product is exact, or where the iterations were cut short.
  if (test_ ||
      !affords_ellipsoids(problem, ellipsoid_cost(problem, cursor.ranges(), problem.inputs()))) {
    norm_product_ = norm_product_unless_stopped(problem, checker_.question());
    if (by_norms_ || leaves_[0].bound > *norm_product_) {
      prove_by_norms(cursor);
      by_norms_ = by_norms_ || cursor.bound() < leaves_[0].bound;
      for (OpenNode& leaf : leaves_) {
        leaf.bound = std::min(leaf.bound, cursor.bound());
      }
    }
  }
  // In the inf-norm the iterations of one slice say nothing of the other outputs.
  const bool useful = outputs_.allFinite() && !is_sum(problem, {0, problem.slices.count()});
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
  result.norm_product = norm_product_
                            ? *norm_product_
                            : norm_product_unless_stopped(checker_.problem(), checker_.question());
  // Each norm is estimated from below, but their product is at least the constant.
  result.norm_product = std::max(result.norm_product, result.bracket.lower());
}

}  // namespace kinkbound
