// The method for general graphs: those with a coupling or an elementary function.
#pragma once

#include "certify/couplings/explorer.hpp"
#include "certify/graph/witness_search.hpp"

namespace kinkbound {

class GeneralMethod : public Method {
 public:
  /// `options` must outlive it.
  GeneralMethod(const Graph& graph, const CertifyOptions& options)
      : options_(options), checker_(graph, options.question, options.certificate) {}

  proof::Checker& checker() override { return checker_; }
  /// Throws InputError, naming a node, if it proves no finite bound.
  std::vector<OpenNode> bound_roots(const std::function<bool()>& stop) override;
  WitnessSearch& witness_search() override { return *search_; }
  std::unique_ptr<NodeSolver> new_solver(Incumbent& incumbent, std::function<bool()> stop) override;
  [[nodiscard]] double node_work() const override { return node_work_; }
  void describe(CertifyResult& result) const override;

 private:
  void bound_or_halve(proof::GeneralCursor& cursor, GeneralLeaf& leaf,
                      const std::function<bool()>& stop);
  void offer_shortest_points();

  const CertifyOptions& options_;
  proof::GeneralChecker checker_;
  /// Of the root.
  proof::Ranges ranges_;
  std::vector<OpenNode> leaves_;
  double node_work_ = 0;
  double first_bound_ = 0;
  /// The first node that normalises a vector which may be 0, or else 0.
  Index vanishing_ = 0;
  std::optional<GraphWitnessSearch> search_;
};

}  // namespace kinkbound
