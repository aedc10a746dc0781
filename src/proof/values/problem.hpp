// A value graph on one region, with the ranges of its units on the whole of it.
#pragma once

#include <optional>

#include "proof/graph/ranges.hpp"
#include "proof/values/pairs.hpp"
#include "proof/values/region.hpp"

namespace kinkbound::proof {

/// The ranges of all units at one point, by intervals alone.
Ranges ranges_at_point(GraphProblem problem, const Vector& point, double safety_factor);

/// The claim that a unit's pre-activation stays within `change` of its value at the region's
/// middle, by an ellipsoid on secant slopes. `radii` has one for each unit of those secants.
/// The number of units stands for all raw outputs, each with the change that the radii prove of it.
struct Narrowing {
  Index unit;
  double change;
  std::vector<float> radii;
  std::vector<double> scales;
};

class ValueProblem {
 public:
  /// The nodes up to the pre-activations of one of them, and the secant slopes of their units.
  struct Secants {
    GraphProblem problem;
    Ranges ranges;
  };

  /// `graph` must outlive it. Once `stop` is true, ranges are found by cheaper means.
  ValueProblem(const ValueGraph& graph, ValueRegion region, double safety_factor,
               const std::function<bool()>& stop);
  ValueProblem(const ValueProblem&) = delete;
  ValueProblem& operator=(const ValueProblem&) = delete;

  [[nodiscard]] const ValueGraph& graph() const { return graph_; }
  [[nodiscard]] const ValueRegion& region() const { return region_; }
  [[nodiscard]] double safety_factor() const { return safety_factor_; }
  /// The graph's nodes, placed on the region.
  [[nodiscard]] const GraphProblem& joint() const { return joint_; }
  [[nodiscard]] const std::optional<GraphProblem>& paired() const { return paired_; }
  [[nodiscard]] const Ranges& ranges() const { return ranges_; }
  /// The region's points in `box`, which must outlive the result.
  [[nodiscard]] InputSet inputs_in(const ValueBox& box) const;

  /// Whether the graph has secant slopes at all.
  [[nodiscard]] bool has_secants() const { return !graph_.is_general() && !graph_.is_difference(); }
  /// It must have. They last until those of another node are asked for.
  const Secants& secants(Index node);
  /// Narrows the unit's range if the claim holds. A `change` of 0 is set to what the radii prove.
  /// Later nodes gain from it once their own secants are asked for.
  bool narrow(Narrowing narrowing);
  [[nodiscard]] const std::vector<Narrowing>& narrowings() const { return narrowings_; }

 private:
  [[nodiscard]] GraphProblem placed(std::vector<GraphNode> nodes) const;
  void tighten();
  void narrow_unit(Index unit, double change);
  void find_anchors();
  [[nodiscard]] Secants secants_before(Index node) const;

  const ValueGraph& graph_;
  ValueRegion region_;
  double safety_factor_;
  GraphProblem joint_;
  std::optional<BallShape> ball_;
  std::optional<GraphProblem> paired_;
  Ranges ranges_;
  /// How far each coordinate gets from the region's middle, and the ranges there.
  Vector reach_;
  Ranges anchors_;
  Index secant_node_ = 0;
  std::unique_ptr<Secants> secants_;
  std::vector<Narrowing> narrowings_;
  bool narrowed_ = false;
};

}  // namespace kinkbound::proof
