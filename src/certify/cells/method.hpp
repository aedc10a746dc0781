// The method for piecewise-linear graphs with few inputs.
#pragma once

#include "certify/cells/explorer.hpp"
#include "certify/cells/witness_search.hpp"
#include "certify/method.hpp"

namespace kinkbound {

class CellMethod : public Method {
 public:
  /// `options` must outlive it.
  CellMethod(const Graph& graph, const CertifyOptions& options, proof::CellSettings settings = {})
      : options_(options),
        settings_(settings),
        checker_(graph, options.question, options.certificate) {}

  proof::Checker& checker() override { return checker_; }
  /// None if the network is too large for cells, or so deep that rounding would hide its kinks.
  std::vector<OpenNode> bound_roots(const std::function<bool()>& stop) override;
  WitnessSearch& witness_search() override { return *search_; }
  std::unique_ptr<NodeSolver> new_solver(Incumbent& incumbent, std::function<bool()> stop) override;
  [[nodiscard]] bool seeks_slowly() const override { return true; }
  [[nodiscard]] bool dives() const override { return shared_.work < dive_work_; }
  [[nodiscard]] double effort(std::int64_t /*nodes*/) const override {
    return shared_.work / node_work();
  }
  void count_remote_nodes(std::int64_t nodes) override {
    shared_.work += node_work() * static_cast<double>(nodes);
  }
  [[nodiscard]] double node_work() const override;
  void describe(CertifyResult& result) const override;

 private:
  const CertifyOptions& options_;
  proof::CellSettings settings_;
  proof::CellChecker checker_;
  CellExplorer::Shared shared_;
  double dive_work_ = 0;
  std::optional<CellWitnessSearch> search_;
};

}  // namespace kinkbound
