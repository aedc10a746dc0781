#include "proof/values/problem.hpp"

#include "proof/graph/ellipsoid.hpp"
#include "proof/values/secants.hpp"

namespace kinkbound::proof {
namespace {

/// A change is stated this much above what was proved, so that another processor proves it too.
constexpr double kRoomInAChange = 1 + 1e-6;

}  // namespace

Ranges ranges_at_point(GraphProblem problem, const Vector& point, double safety_factor) {
  std::vector<Interval> box;
  for (const double x : point) {
    box.emplace_back(x, x);
  }
  // The box replaces every side of this one.
  problem.domain = Domain::box(0, 1).in_dimension(point.size());
  Ranges ranges;
  RangeFinder(problem, safety_factor, RangeEffort::intervals)
      .tighten(ranges, ValueBox(problem.domain, box), {});
  return ranges;
}

ValueProblem::ValueProblem(const ValueGraph& graph, ValueRegion region, double safety_factor,
                           const std::function<bool()>& stop)
    : graph_(graph),
      region_(std::move(region)),
      safety_factor_(safety_factor),
      joint_(placed(graph.joint().nodes)) {
  joint_.stop = stop;
  if (region_.is_round()) {
    ball_.emplace(joint_, region_.norm(), Vector::Ones(joint_.inputs()));
  }
  if (!graph.pairs().empty()) {
    paired_ = placed(graph.paired_nodes());
    paired_->stop = stop;
  }
  tighten();
}

GraphProblem ValueProblem::placed(std::vector<GraphNode> nodes) const {
  if (region_.is_round()) {
    nodes[1] = {{{0, LinearOperator::diagonal(region_.scale())}}, region_.center(), {}, {}};
  }
  GraphProblem problem(std::move(nodes), graph_.joint());
  problem.domain = region_.domain();
  return problem;
}

InputSet ValueProblem::inputs_in(const ValueBox& box) const {
  const Domain& whole = region_.domain();
  return {box.box(), ball_ ? &*ball_ : nullptr, whole.center().data(), whole.radius()};
}

void ValueProblem::tighten() {
  const ValueBox box(region_.domain(), region_.box());
  RangeFinder(joint_, safety_factor_).tighten(ranges_, inputs_in(box), {});
  if (paired_) {
    PairFinder(graph_, *paired_, safety_factor_).tighten(ranges_, box);
  }
}

void ValueProblem::find_anchors() {
  Vector middle(joint_.inputs());
  reach_.resize(joint_.inputs());
  for (Index k = 0; k < joint_.inputs(); ++k) {
    const auto [low, high] = region_.box()[k];
    middle[k] = region_.is_round() ? 0 : std::clamp(low / 2 + high / 2, low, high);
    const double reach = region_.is_round() ? region_.domain().radius()
                                            : above(larger(high - middle[k], middle[k] - low));
    reach_[k] = low < high ? reach : 0;
  }
  anchors_ = ranges_at_point(joint_, middle, safety_factor_);
}

ValueProblem::Secants ValueProblem::secants_before(Index node) const {
  std::vector<GraphNode> nodes(joint_.nodes.begin(), joint_.nodes.begin() + node + 1);
  nodes.back().rule = {};
  Secants made{GraphProblem(std::move(nodes), joint_), ranges_};
  made.problem.slices = {region_.is_round() ? Norm::l2 : Norm::linf, reach_, Norm::linf,
                         made.problem.outputs()};
  for (Index unit = 0; unit < joint_.first_unit[node]; ++unit) {
    UnitBounds& bounds = made.ranges.units[unit];
    bounds.slopes =
        secant_slopes(joint_.activation_of(unit), anchors_.units[unit].range, bounds.range);
  }
  return made;
}

const ValueProblem::Secants& ValueProblem::secants(Index node) {
  if (std::exchange(secant_node_, node) != node) {
    if (std::exchange(narrowed_, false)) {
      tighten();
    }
    if (reach_.size() == 0) {
      find_anchors();
    }
    secants_ = std::make_unique<Secants>(secants_before(node));
  }
  return *secants_;
}

void ValueProblem::narrow_unit(Index unit, double change) {
  const Interval& anchor = anchors_.units[unit].range;
  const Interval range = intersection(ranges_.units[unit].range,
                                      {below(anchor.low - change), above(anchor.high + change)});
  ranges_.units[unit] = unit_bounds(joint_.activation_of(unit), range, joint_.range_method);
}

// An ellipsoid claim bounds the product of the steps with any slopes from the units' intervals.
bool ValueProblem::narrow(Narrowing narrowing) {
  const Index unit = narrowing.unit;
  if (!has_secants() || unit < 0 || unit > joint_.units()) {
    return false;
  }
  const bool whole = unit == joint_.units();
  const Index node = whole ? joint_.size() - 1 : joint_.node_of(unit);
  const auto& [problem, ranges] = secants(node);
  if (std::ssize(narrowing.radii) != problem.units() || !(reach_.array() > 0).any()) {
    return false;
  }
  Claim claim;
  claim.reset(Claim::Kind::ellipsoid);
  claim.scales = narrowing.scales;
  for (std::int32_t earlier = 0; earlier < problem.units(); ++earlier) {
    if (narrowing.radii[earlier] > 0) {
      claim.radii.push_back({earlier, narrowing.radii[earlier], ranges.units[earlier].slopes});
    }
  }
  const Index first = joint_.first_unit[node];
  const SliceRange slices =
      whole ? SliceRange{0, problem.outputs()} : SliceRange{unit - first, unit - first + 1};
  EllipsoidBound ellipsoid(problem, safety_factor_);
  const double change = ellipsoid.prove(ranges, slices, claim);
  narrowing.change = narrowing.change == 0 ? change * kRoomInAChange : narrowing.change;
  if (!(change <= narrowing.change && change < kUnproved)) {
    return false;
  }
  for (Index entry = slices.first; entry < slices.last; ++entry) {
    narrow_unit(first + entry, whole ? ellipsoid.slice_bound(entry) : narrowing.change);
  }
  narrowed_ = node + 1 < joint_.size();
  narrowings_.push_back(std::move(narrowing));
  return true;
}

}  // namespace kinkbound::proof
