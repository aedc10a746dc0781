// The bound on one region of a general graph: its ranges, node by node, and then ellipsoids on its
// tangent graph. Some ranges rest on such a bound up to an earlier node.
//
// An advisor supplies the numbers for each of these steps. Those that it used make up the claim,
// from which the same steps can be taken again with no advisor.
#pragma once

#include <map>

#include "proof/couplings/advice.hpp"
#include "proof/couplings/curved_layer.hpp"
#include "proof/couplings/tangent_task.hpp"
#include "proof/graph/region.hpp"

namespace kinkbound::proof {

class GeneralAdvisor {
 public:
  GeneralAdvisor() = default;
  GeneralAdvisor(const GeneralAdvisor&) = delete;
  GeneralAdvisor& operator=(const GeneralAdvisor&) = delete;
  virtual ~GeneralAdvisor() = default;

  /// Both offer claims to the task: for a ball around a pre-activation, and for the Jacobian.
  virtual void solve_ball(TangentTask& task) = 0;
  virtual void solve_jacobian(TangentTask& task) = 0;
  virtual Vector direction(const Vector& start, const CouplingAdvice::Support& support) = 0;
};

class GeneralBound : private CouplingAdvice {
 public:
  GeneralBound(const GraphRegion& region, double safety_factor);

  /// Returns the bound, and fills in a claim that proves it.
  double find(GeneralAdvisor& advisor, Claim& claim);
  /// The bound that a claim proves, or kUnproved.
  double prove(const Claim& claim);
  /// Must be called whenever the region changes.
  void forget() { found_.reset(); }

  /// Those that the last call found.
  [[nodiscard]] const Ranges& ranges() const { return ranges_; }
  /// Whether its bound rests on a randomised test.
  [[nodiscard]] bool is_randomised() const { return randomised_; }

 private:
  /// The node, and the first entry of a run or else -1.
  using Place = std::pair<double, double>;

  Ball ball(Index node, const Ranges& ranges) override;
  Vector direction(Index node, Index first, const Vector& start, const Support& support) override;
  double run(double stated);

  const GraphRegion& region_;
  const GraphProblem& problem_;
  double safety_factor_;
  RangeFinder finder_;
  CurvedLayer curved_;
  Ranges ranges_;
  bool randomised_ = false;
  /// Null while a claim is replayed.
  GeneralAdvisor* advisor_ = nullptr;
  std::map<Place, std::vector<double>> advice_;
  /// All pre-activations at the region's center. Empty until they are needed.
  std::vector<Interval> at_center_;
  /// The last claim's numbers and its bound, so that a claim just found is not checked twice.
  std::optional<std::pair<std::vector<double>, double>> found_;
};

}  // namespace kinkbound::proof
