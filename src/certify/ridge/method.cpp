#include "certify/ridge/method.hpp"

#include <algorithm>

#include "base/narrow.hpp"
#include "certify/norm_product.hpp"
#include "certify/ridge/explorer.hpp"
#include "certify/ridge/root_bound.hpp"
#include "certify/ridge/sphere_claims.hpp"

namespace kinkbound {
namespace {

/// With one tree for each row or column of the Jacobian, roots are solved until their factors have
/// had this many entries in all. The others keep the triangle inequality until they are branched.
constexpr Index kRootEntryBudget = Index{1} << 23;

// A shrunken side is a triangular C with R = C U for some U with near-orthonormal rows, where R
// stacks the form's rows and skip term. A direction q for C is U' q = R' inverse(C') q for R.
FloatMatrix in_input_coordinates(const RidgeForm& form, const proof::Factors& factors,
                                 const FloatMatrix& q) {
  if (factors.a_size() == form.input_count()) {
    return q;
  }
  const Index extra = factors.skip.rows();
  Matrix triangle(factors.a_size(), factors.a_size());
  triangle.topRows(form.size()) = *factors.a;
  if (extra > 0) {
    triangle.bottomRows(extra) = factors.skip;
  }
  Matrix weights = q.cast<double>().transpose();
  solve_right(weights, triangle);
  Matrix lifted = product(weights.leftCols(form.size()), form.rows);
  if (extra > 0) {
    multiply(lifted, weights.rightCols(extra), form.skip, 1, 1);
  }
  return lifted.transpose().cast<float>();
}

}  // namespace

std::vector<OpenNode> RidgeMethod::bound_roots(const std::function<bool()>& stop) {
  proof::RidgeCursor& cursor = checker_.new_cursor();
  Random random(options_.seed);
  const auto cold_start =
      std::make_shared<const LowRank>(widened({}, checker_.tasks()[0].factors, kLanes, random));
  std::vector<OpenNode> roots;
  for (const proof::Task& task : checker_.tasks()) {
    if (task.goal != proof::Goal::cone) {
      const auto tree = static_cast<std::int32_t>(roots.size());
      cursor.seek(tree, checker_.root(tree));
      cursor.prove({}, proof::kUnproved);
      roots.push_back({cursor.bound(), cursor.node(), tree, cold_start});
    }
  }
  std::sort(roots.rbegin(), roots.rend());
  double largest_solved = 0;
  Index entries = 0;
  for (OpenNode& root : roots) {
    if (root.bound <= largest_solved || entries > kRootEntryBudget || (entries > 0 && stop())) {
      break;
    }
    cursor.seek(root.tree, root.node);
    root.warm_start = std::make_shared<const LowRank>(bound_root(cursor, random, stop));
    root.bound = cursor.bound();
    largest_solved = std::max(largest_solved, root.bound);
    const proof::Factors& factors = cursor.task().factors;
    entries += 1 + (factors.sparse_a == nullptr
                        ? factors.a->size()
                        : factors.sparse_a->entry_count() + factors.a_size() * factors.a_size());
  }
  std::sort(roots.rbegin(), roots.rend());
  start_witness_search(roots[0]);
  return roots;
}

void RidgeMethod::start_witness_search(const OpenNode& root) {
  const RidgeForm& form = checker_.form();
  const proof::Factors& factors = checker_.tasks()[root.tree].factors;
  const auto& point = *static_cast<const LowRank*>(root.warm_start.get());
  search_.emplace(network_, form, checker_.question(), options_);
  if (!factors.summed && factors.b_size() == form.output_count() && point.q.size() > 0) {
    search_->hint(point.p, in_input_coordinates(form, factors, point.q));
  }
}

std::unique_ptr<NodeSolver> RidgeMethod::new_solver(Incumbent& incumbent,
                                                    std::function<bool()> stop) {
  return std::make_unique<Explorer>(checker_.new_cursor(), incumbent, std::move(stop));
}

std::optional<OpenNode> RidgeMethod::rival_root() {
  if (checker_.tasks().back().goal != proof::Goal::cone) {
    return std::nullopt;
  }
  checker_.set_cone_level(cone_level(checker_.form(), search_->pair().x));
  const auto tree = static_cast<std::int32_t>(checker_.tasks().size() - 1);
  return OpenNode{proof::kUnproved, checker_.root(tree), tree, std::make_shared<const LowRank>()};
}

double RidgeMethod::node_work() const {
  constexpr double kLeastNodeWork = 2e4;
  constexpr double kNodeWorkPerEntry = 200;
  const proof::Factors& factors = checker_.tasks()[0].factors;
  const Index entries = checker_.form().size() * (factors.a_size() + factors.b_size());
  return kLeastNodeWork + kNodeWorkPerEntry * static_cast<double>(entries);
}

void RidgeMethod::describe(CertifyResult& result) const {
  result.kinks = checker_.form().kinks;
  result.norm_product = norm_product(network_, checker_.question());
}

}  // namespace kinkbound
