#include "certify/couplings/method.hpp"

#include "base/require.hpp"
#include "certify/couplings/shortest_point.hpp"
#include "certify/graph/cost.hpp"

namespace kinkbound {
namespace {

constexpr double kRootTolerance = 1e-3;
constexpr double kCostlyRootTolerance = 1e-2;
constexpr double kLeastShareOfFirstBound = 0.1;
constexpr double kCostlyPass = 1e6;
/// Loose ranges may reach where a divisor or a root does not. So much halving is tried before that
/// is taken for the truth.
constexpr size_t kMostFirstLeaves = 4096;
constexpr Index kMostFirstHalvings = 40;

}  // namespace

void GeneralMethod::bound_or_halve(proof::GeneralCursor& cursor,  // NOLINT(misc-no-recursion)
                                   GeneralLeaf& leaf, const std::function<bool()>& stop) {
  const bool root = cursor.depth() == 0;
  const bool taylor = leaf.has_taylor_bounds();
  if (leaf.prove_empty()) {
    return;
  }
  if (taylor) {
    leaf.prove_by_taylor(0, 0);
  }
  const bool costly = pass_work(checker_.problem()) > kCostlyPass;
  leaf.prove_by_tangents({costly ? kCostlyRootTolerance : kRootTolerance}, 0);
  if (root) {
    ranges_ = cursor.tangents().ranges();
  }
  if (cursor.bound() < proof::kUnproved) {
    leaves_.push_back({cursor.bound(), cursor.node(), 0, nullptr});
    return;
  }
  const std::optional<proof::Split> split = leaf.split_of_box(false);
  if (!split || stop() || leaves_.size() > kMostFirstLeaves ||
      cursor.depth() > kMostFirstHalvings || checker_.problem().inputs() > kMostInputsToProbe) {
    if (checker_.problem().stop()) {
      throw Interrupted();
    }
    refuse("{}", proof::why_unbounded(checker_.problem(), cursor.tangents().ranges()));
  }
  cursor.split(*split);
  for (const int side : {0, 1}) {
    cursor.descend(side);
    bound_or_halve(cursor, leaf, stop);
    cursor.ascend(-1);
  }
}

void GeneralMethod::offer_shortest_points() {
  constexpr int kMostNodesTried = 4;
  constexpr double kCheapPass = 1e5;
  const proof::GraphProblem& problem = checker_.problem();
  const Domain& domain = problem.domain;
  const Vector center = domain.kind() == Domain::Kind::box ? (domain.lower() + domain.upper()) / 2
                        : domain.radius() > 0              ? domain.center()
                                                           : Vector::Zero(problem.inputs());
  const bool cheap = pass_work(problem) < kCheapPass;
  int tried = 0;
  for (Index index = 1; index < std::ssize(ranges_.couplings) && tried < kMostNodesTried; ++index) {
    const auto& bounds = ranges_.couplings[index];
    if (bounds && std::holds_alternative<Normalisation>(problem.nodes[index].coupling()->rule) &&
        (cheap || bounds->may_vanish)) {
      ++tried;
      vanishing_ = vanishing_ == 0 && bounds->may_vanish ? index : vanishing_;
      search_->offer(shortest_point(problem, index, center));
    }
  }
}

std::vector<OpenNode> GeneralMethod::bound_roots(const std::function<bool()>& stop) {
  constexpr double kPassesPerNode = 2000;
  constexpr double kPassesPerTaylorBound = 200;
  const proof::GraphProblem& problem = checker_.problem();
  proof::GeneralCursor& cursor = checker_.new_cursor();
  GeneralLeaf leaf(cursor, stop);
  bound_or_halve(cursor, leaf, stop);
  std::sort(leaves_.rbegin(), leaves_.rend());
  node_work_ = leaf.has_taylor_bounds()
                   ? kPassesPerTaylorBound * pass_work(problem)
                   : kPassesPerNode * pass_work(problem) + leaf.findings().work;
  const FloatMatrix& outputs = leaf.findings().outputs;
  const bool useful = outputs.allFinite() && !is_sum(problem, {0, problem.slices.count()});
  search_.emplace(problem, ranges_, useful ? outputs : FloatMatrix(), leaves_[0].bound, options_);
  first_bound_ = leaves_[0].bound;
  offer_shortest_points();
  return std::move(leaves_);
}

std::unique_ptr<NodeSolver> GeneralMethod::new_solver(Incumbent& incumbent,
                                                      std::function<bool()> stop) {
  return std::make_unique<GeneralExplorer>(checker_.new_cursor(), incumbent, std::move(stop));
}

void GeneralMethod::describe(CertifyResult& result) const {
  result.method = BoundMethod::ellipsoids;
  result.norm_product = proof::kUnproved;
  // Branching may have shown that the vector keeps away from 0 after all.
  if (vanishing_ > 0 && result.bracket.upper() > kLeastShareOfFirstBound * first_bound_) {
    const std::vector<GraphNode>& nodes = checker_.problem().nodes;
    result.cause = fmt::format(
        "the vector that {} takes may be 0 on this domain, where only its epsilon limits the slope",
        node_title(nodes, nodes[vanishing_]));
  }
}

}  // namespace kinkbound
