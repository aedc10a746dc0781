// The method for networks of any depth.
#pragma once

#include "certify/graph/low_rank.hpp"
#include "certify/graph/tested_bound.hpp"
#include "certify/graph/witness_search.hpp"
#include "certify/method.hpp"
#include "proof/graph/checker.hpp"

namespace kinkbound {

class GraphMethod : public Method {
 public:
  /// `options` must outlive it.
  GraphMethod(const Graph& graph, const CertifyOptions& options)
      : options_(options),
        checker_(graph, options.question, options.certificate),
        random_(options.seed) {}

  proof::Checker& checker() override { return checker_; }
  std::vector<OpenNode> bound_roots(const std::function<bool()>& stop) override;
  WitnessSearch& witness_search() override { return *search_; }
  std::unique_ptr<NodeSolver> new_solver(Incumbent& incumbent, std::function<bool()> stop) override;
  /// The ranges are worked out anew all the way down.
  [[nodiscard]] bool seeks_slowly() const override { return true; }
  [[nodiscard]] bool can_branch() const override { return can_branch_; }
  [[nodiscard]] double node_work() const override { return node_work_; }
  void describe(CertifyResult& result) const override;

 private:
  /// Sets `test_` if the randomised test should serve, and returns whether either kind of proof
  /// does.
  bool choose_proof(const proof::Ranges& ranges);
  double bound_group(proof::GraphCursor& cursor, Iterate& point, const std::function<bool()>& stop);
  void bound_by_ellipsoids(proof::GraphCursor& cursor, const std::function<bool()>& stop);
  void bound_slices(proof::GraphCursor& cursor, Index groups, double inherited,
                    const std::function<bool()>& stop);

  const CertifyOptions& options_;
  proof::GraphChecker checker_;
  Random random_;
  std::unique_ptr<LowRankSolver> low_rank_;
  std::vector<OpenNode> leaves_;
  /// The largest value of the iterations on a single slice, and output directions from them.
  double largest_value_ = 0;
  FloatMatrix outputs_;
  double tolerance_ = 0;
  std::optional<TestPlan> test_;
  bool by_norms_ = false;
  bool can_branch_ = false;
  std::optional<double> norm_product_;
  double node_work_ = 1;
  std::optional<GraphWitnessSearch> search_;
};

}  // namespace kinkbound
