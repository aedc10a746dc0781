#include "proof/couplings/bound.hpp"

#include "model/rules/coupling.hpp"

namespace kinkbound::proof {
namespace {

/// Another processor finds slightly other ranges, and so a slightly other bound.
constexpr double kRoomForOtherRanges = 1e-7;

/// Holds every entry's pre-activation at a point.
std::vector<Interval> pre_activations_at(const GraphProblem& problem, const Vector& point) {
  std::vector<Interval> sums(point.begin(), point.end());
  std::vector<Vector> centers{point};
  std::vector<Vector> radii{Vector::Zero(point.size())};
  for (const GraphNode& node : std::span(problem.nodes).subspan(1)) {
    const double share = chain_error(longest_sum(node));
    Vector center = node.bias;
    Vector radius = share * node.bias.cwiseAbs();
    for (const auto& [source, step] : node.terms) {
      step.apply<double>({center.data(), step.rows(), 1, 1},
                         {centers[source].data(), step.cols(), 1, 1}, true);
      step.add_absolute(radius, radii[source] + share * centers[source].cwiseAbs());
    }
    std::vector<Interval> values;
    for (Index j = 0; j < node.size(); ++j) {
      sums.push_back(around(center[j], radius[j] * (1 + share) + kUnderflow));
      values.push_back(node.has_units() && node.coupling() == nullptr
                           ? value_range(node.activation(j), sums.back())
                           : sums.back());
    }
    if (node.coupling()) {
      values = formulas::values<Interval>(*node.coupling(), values);
    }
    centers.push_back(middles_of(values));
    radii.emplace_back(Vector::NullaryExpr(
        node.size(), [&](Index j) { return reach_from(centers.back()[j], values[j]); }));
  }
  return sums;
}

/// The region as a center plus `reaches` times the unit ball of a norm.
struct Shape {
  Vector center;
  Vector reaches;
  Norm norm;
};

/// None unless the region is a box or a whole ball, which hold every line from their center.
std::optional<Shape> shape_of(const GraphRegion& region) {
  if (!region.boxed() || !region.cuts().empty()) {
    return std::nullopt;
  }
  const Domain& domain = region.domain();
  const std::span<const Interval> box = std::span(region.box()).first(region.input_count());
  Shape shape{middles_of(box), Vector(box.size()), Norm::linf};
  for (Index k = 0; k < shape.center.size(); ++k) {
    shape.reaches[k] = reach_from(shape.center[k], box[k]);
    const Interval whole = bounds_of_input(domain, k);
    if (!(box[k].low <= shape.center[k] && shape.center[k] <= box[k].high) ||
        (domain.radius() > 0 && (box[k].low != whole.low || box[k].high != whole.high))) {
      return std::nullopt;
    }
  }
  return domain.radius() > 0
             ? Shape{domain.center(), Vector::Constant(shape.center.size(), domain.radius()),
                     Norm::l2}
             : shape;
}

Ball ball_holding(const GraphRegion& region) {
  if (!region.boxed()) {
    return {};
  }
  const Domain& domain = region.domain();
  const std::span<const Interval> box = std::span(region.box()).first(region.input_count());
  Ball around_box = ball_around(middles_of(box), box);
  return domain.radius() > 0 && domain.radius() < around_box.radius
             ? Ball{domain.center(), domain.radius()}
             : around_box;
}

}  // namespace

GeneralBound::GeneralBound(const GraphRegion& region, double safety_factor)
    : region_(region),
      problem_(region.problem()),
      safety_factor_(safety_factor),
      finder_(problem_, safety_factor),
      curved_(problem_) {
  finder_.take_advice_from(this);
}

// A pre-activation moves from its value at the center by at most its constant times the reach.
Ball GeneralBound::ball(Index node, const Ranges& ranges) {
  const std::optional<Shape> shape = shape_of(region_);
  if (!shape) {
    return {};
  }
  const Index size = problem_.nodes[node].size();
  const JacobianSlices slices(shape->norm, shape->reaches, Norm::l2, size);
  TangentTask task(problem_, ranges, node, slices, {0, slices.count()}, curved_, safety_factor_);
  std::vector<double>& numbers = advice_[{node, -1}];
  if (advisor_ != nullptr) {
    advisor_->solve_ball(task);
    numbers = task.numbers();
  } else {
    task.prove(numbers, 0);
  }
  if (!(task.bound() < kUnproved)) {
    return {};
  }
  randomised_ = randomised_ || task.is_randomised();
  if (at_center_.empty()) {
    at_center_ = pre_activations_at(problem_, shape->center);
  }
  const auto values = std::span(at_center_).subspan(problem_.first_value[node], size);
  Ball ball = ball_around(middles_of(values), values);
  ball.radius = above(task.bound() + ball.radius);
  return ball;
}

Vector GeneralBound::direction(Index node, Index first, const Vector& start,
                               const Support& support) {
  std::vector<double>& numbers = advice_[{node, first}];
  if (advisor_ != nullptr) {
    const Vector found = advisor_->direction(start, support);
    numbers.assign(found.begin(), found.end());
  }
  return Eigen::Map<const Vector>(numbers.data(), std::ssize(numbers));
}

double GeneralBound::run(double stated) {
  ranges_ = {};
  at_center_.clear();
  found_.reset();
  randomised_ = false;
  curved_.move_to(ball_holding(region_));
  finder_.tighten(ranges_, region_, region_.cuts());
  if (ranges_.empty) {
    return 0;
  }
  const Index last = problem_.size() - 1;
  TangentTask task(problem_, ranges_, last, problem_.slices, region_.slices(), curved_,
                   safety_factor_);
  std::vector<double>& numbers = advice_[{last, -1}];
  if (advisor_ != nullptr) {
    advisor_->solve_jacobian(task);
    numbers = task.numbers();
  } else {
    task.prove(numbers, stated);
  }
  randomised_ = randomised_ || task.is_randomised();
  return task.bound() * (advisor_ != nullptr ? 1 + kRoomForOtherRanges : 1);
}

double GeneralBound::find(GeneralAdvisor& advisor, Claim& claim) {
  advisor_ = &advisor;
  advice_.clear();
  const double bound = run(0);
  claim.reset(Claim::Kind::tangents);
  for (const auto& [place, numbers] : advice_) {
    claim.normal.insert(claim.normal.end(),
                        {place.first, place.second, static_cast<double>(numbers.size())});
    claim.normal.insert(claim.normal.end(), numbers.begin(), numbers.end());
  }
  found_ = {claim.normal, bound};
  return bound;
}

double GeneralBound::prove(const Claim& claim) {
  if (found_ && found_->first == claim.normal) {
    return found_->second;
  }
  advisor_ = nullptr;
  advice_.clear();
  for (std::span<const double> rest = claim.normal; !rest.empty();) {
    if (rest.size() < 3 || std::isnan(rest[0] + rest[1]) ||
        !(rest[2] >= 0 && rest[2] <= static_cast<double>(rest.size() - 3))) {
      return kUnproved;
    }
    const std::span<const double> numbers = rest.subspan(3, static_cast<size_t>(rest[2]));
    advice_[{rest[0], rest[1]}].assign(numbers.begin(), numbers.end());
    rest = rest.subspan(3 + numbers.size());
  }
  return run(claim.bound);
}

}  // namespace kinkbound::proof
