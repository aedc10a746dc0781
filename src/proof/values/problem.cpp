#include "proof/values/problem.hpp"

#include "proof/graph/ellipsoid.hpp"
#include "proof/values/pair_tangents.hpp"
#include "proof/values/secants.hpp"

namespace kinkbound::proof {
namespace {

/// A change is stated this much above what was proved, so that another processor proves it too.
constexpr double kRoomInAChange = 1 + 1e-6;
/// A ball and the number 1 lie in one ellipsoid with these scales, since 1 / 1.12^2 + 1 / 2.23^2
/// < 1.
constexpr double kBallScale = 1.12;
constexpr double kConstantScale = 2.23;

}  // namespace

Ranges ranges_at_point(GraphProblem problem, const Vector& point, double safety_factor) {
  problem.most_substituted_nodes = -1;
  problem.range_method = RangeMethod::chords;
  std::vector<Interval> box;
  for (const double x : point) {
    box.emplace_back(x, x);
  }
  // The box replaces every side of this one.
  problem.domain = Domain::box(0, 1).in_dimension(point.size());
  Ranges ranges;
  RangeFinder(problem, safety_factor).tighten(ranges, ValueBox(problem.domain, box), {});
  return ranges;
}

ValueProblem::ValueProblem(const ValueGraph& graph, ValueRegion region, double safety_factor,
                           const std::function<bool()>& stop)
    : graph_(graph),
      region_(std::move(region)),
      safety_factor_(safety_factor),
      joint_(placed(graph.joint().nodes)) {
  joint_.stop = stop;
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

void ValueProblem::tighten() {
  const ValueBox box(region_.domain(), region_.box());
  RangeFinder(joint_, safety_factor_).tighten(ranges_, box, {});
  if (paired_) {
    PairFinder(graph_, *paired_, safety_factor_).tighten(ranges_, box);
  }
}

void ValueProblem::find_anchors() {
  middle_.resize(joint_.inputs());
  reach_.resize(joint_.inputs());
  for (Index k = 0; k < joint_.inputs(); ++k) {
    const auto [low, high] = region_.box()[k];
    middle_[k] = region_.is_round() ? 0 : std::clamp(low / 2 + high / 2, low, high);
    const double reach = region_.is_round() ? region_.domain().radius()
                                            : above(larger(high - middle_[k], middle_[k] - low));
    reach_[k] = low < high ? reach : 0;
  }
  anchors_ = ranges_at_point(joint_, middle_, safety_factor_);
}

ValueProblem::Secants ValueProblem::secants_before(Index node) const {
  std::vector<GraphNode> nodes(joint_.nodes.begin(), joint_.nodes.begin() + node + 1);
  nodes.back().rule = {};
  Secants made{GraphProblem(std::move(nodes), joint_), ranges_};
  made.problem.lines = {region_.is_round() ? Norm::l2 : Norm::linf, reach_, Norm::linf,
                        made.problem.outputs()};
  for (Index unit = 0; unit < joint_.first_unit[node]; ++unit) {
    UnitBounds& bounds = made.ranges.units[unit];
    bounds.slopes =
        secant_slopes(joint_.activation_of(unit), anchors_.units[unit].range, bounds.range);
  }
  return made;
}

ValueProblem::Secants ValueProblem::secants_of_pairs() const {
  Secants made = pair_tangents(*this, middle_, anchors_);
  const bool round = region_.is_round();
  Vector scales(reach_.size() + 1);
  scales << (round ? kBallScale : 1) * reach_, round ? kConstantScale : 1;
  made.problem.lines = {round ? Norm::l2 : Norm::linf, scales, graph_.norm(),
                        made.problem.outputs()};
  return made;
}

const ValueProblem::Secants& ValueProblem::secants(Index node) {
  if (std::exchange(secant_node_, node) != node) {
    if (std::exchange(narrowed_, false)) {
      tighten();
    }
    if (middle_.size() == 0) {
      find_anchors();
    }
    secants_ = std::make_unique<Secants>(paired_ ? secants_of_pairs() : secants_before(node));
  }
  return *secants_;
}

LineRange ValueProblem::lines_of(Index entry) const {
  return graph_.is_norm() ? LineRange{0, secants_->problem.lines.count()}
                          : LineRange{entry, entry + 1};
}

// An ellipsoid claim bounds the product of the steps with any slopes from the units' intervals.
bool ValueProblem::narrow(Narrowing narrowing) {
  const Index unit = narrowing.unit;
  if (!has_secants() || unit < (paired_ ? graph_.unit_of(0) : 0) || unit >= joint_.units()) {
    return false;
  }
  const Index node = joint_.node_of(unit);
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
  const Index entry = unit - joint_.first_unit[node];
  const double change =
      EllipsoidBound(problem, safety_factor_).prove(ranges, lines_of(entry), claim);
  narrowing.change = narrowing.change == 0 ? change * kRoomInAChange : narrowing.change;
  if (!(change <= narrowing.change && change < kUnproved)) {
    return false;
  }
  const Interval anchor = paired_ ? Interval{0, 0} : anchors_.units[unit].range;
  const double reach =
      graph_.norm() == Norm::l2 ? above(narrowing.change * narrowing.change) : narrowing.change;
  const Interval range = intersection(ranges_.units[unit].range,
                                      {below(anchor.low - reach), above(anchor.high + reach)});
  ranges_.units[unit] = unit_bounds(joint_.activation_of(unit), range, joint_.range_method);
  narrowed_ = node + 1 < joint_.size();
  narrowings_.push_back(std::move(narrowing));
  return true;
}

}  // namespace kinkbound::proof
