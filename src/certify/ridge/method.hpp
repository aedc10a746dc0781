// The two-layer method, whose speed comes from the units being independent of one another.
#pragma once

#include "certify/method.hpp"
#include "certify/ridge/joint_search.hpp"
#include "proof/ridge/checker.hpp"

namespace kinkbound {

class RidgeMethod : public Method {
 public:
  /// `network` and `options` must outlive it.
  RidgeMethod(const Network& network, const CertifyOptions& options)
      : network_(network),
        options_(options),
        checker_(network, options.question, options.certificate) {}

  proof::Checker& checker() override { return checker_; }
  std::vector<OpenNode> bound_roots(const std::function<bool()>& stop) override;
  WitnessSearch& witness_search() override { return *search_; }
  std::unique_ptr<NodeSolver> new_solver(Incumbent& incumbent, std::function<bool()> stop) override;
  /// On the sphere in the chord metric, the cone's tree.
  std::optional<OpenNode> rival_root() override;
  [[nodiscard]] double node_work() const override;
  void describe(CertifyResult& result) const override;

 private:
  void start_witness_search(const OpenNode& root);

  const Network& network_;
  const CertifyOptions& options_;
  proof::RidgeChecker checker_;
  std::optional<JointWitnessSearch> search_;
};

}  // namespace kinkbound
