#include "proof/graph/second_order.hpp"

#include "proof/arithmetic/definite.hpp"
#include "proof/arithmetic/rounding.hpp"
#include "proof/graph/sampled_curve.hpp"

namespace kinkbound::proof {
namespace {

/// Multiplications on one region, and entries of the units' squares.
constexpr double kMostSecondOrderWork = 0x1p34;
constexpr double kMostSquareEntries = 0x1p24;
constexpr int kFormHalvings = 6;
/// It gives up after a node whose ranges keep more than this share of their widths.
constexpr double kMostKeptWidth = 0.99;

}  // namespace

SecondOrderRanges::SecondOrderRanges(const GraphProblem& problem, const InputSet& region,
                                     BackSubstitution& substitution)
    : problem_(problem),
      substitution_(substitution),
      center_(problem.inputs()),
      radii_(problem.inputs()),
      lines_{std::vector<UnitBounds>(problem.units()), {}},
      curved_(problem.size()),
      squares_(problem.size()),
      work_left_(kMostSecondOrderWork) {
  for (Index k = 0; k < problem.inputs(); ++k) {
    const auto [low, high] = region.box[k];
    center_[k] = low / 2 + high / 2;
    radii_[k] = above(larger(high - center_[k], center_[k] - low));
  }
  // A ball in the 1-norm lies in that of the 2-norm.
  const double radius = region.shape != nullptr
                            ? above(region.radius * largest_entry(region.shape->scale))
                            : region.radius;
  round_ = region.radius > 0 && radius < 0.9 * radii_.norm();
  if (round_) {
    center_ = Eigen::Map<const Vector>(region.center, problem.inputs());
    radii_.setConstant(radius);
  }
  for (const GraphNode& node : problem.nodes) {
    for (const GraphTerm& term : node.terms) {
      pass_work_ += term.step.work();
    }
  }
}

void SecondOrderRanges::narrow(Index node, std::span<const Index> unstable, Ranges& ranges) {
  const auto inputs = static_cast<double>(problem_.inputs());
  const auto count = static_cast<double>(unstable.size());
  const auto earlier = static_cast<double>(curved_units_);
  const double triangle = inputs * (inputs + 1) / 2;
  const double tests = earlier > 0 ? kFormHalvings * inputs : 0;
  work_left_ -= 2 * count * (pass_work_ + triangle * (earlier + tests));
  const bool last = problem_.first_unit[node + 1] == problem_.units();
  given_up_ =
      given_up_ || work_left_ < 0 || triangle * (earlier + (last ? 0 : count)) > kMostSquareEntries;
  if (given_up_ || unstable.empty()) {
    return;
  }
  const auto widths = [&] {
    double sum = 0;
    for (const Index j : unstable) {
      const Interval& range = ranges.units[problem_.first_unit[node] + j].range;
      sum += range.high - range.low;
    }
    return sum;
  };
  const double before = widths();
  lines_.absolute_sums = ranges.absolute_sums;
  const size_t block =
      smaller(substitution_.most_columns() / 2, static_cast<Index>(0x1p21 / triangle) + 1);
  for (size_t begin = 0; begin < unstable.size() && !problem_.stop(); begin += block) {
    narrow_some(node, unstable.subspan(begin, smaller(block, unstable.size() - begin)), ranges);
  }
  given_up_ = earlier > 0 && !(widths() < kMostKeptWidth * before);
}

void SecondOrderRanges::narrow_some(Index node, std::span<const Index> entries, Ranges& ranges) {
  const Index inputs = problem_.inputs();
  std::vector<Seed> seeds;
  for (const Index j : entries) {
    seeds.push_back({problem_.first_unit[node] + j, std::ssize(seeds), -1});
    seeds.push_back({problem_.first_unit[node] + j, std::ssize(seeds), 1});
  }
  forms_.setZero(curved_units_ > 0 ? std::ssize(seeds) : 0, inputs * (inputs + 1) / 2);
  form_sizes_.setZero(std::ssize(seeds));
  substitution_.run(lines_, seeds, std::ssize(seeds),
                    [&](Index index, View<double> rows) { add_squares(index, rows); });
  const View<double> view = substitution_.slopes();
  const Eigen::Map<const Matrix> slopes(view.data, view.rows, view.cols);
  const double safety = substitution_.safety_factor();
  for (Index i = 0; i < std::ssize(entries); ++i) {
    Vector gradient = slopes.col(2 * i + 1).cwiseProduct(radii_);
    // At least sign * (pre-activation - t).
    const auto farthest = [&](Index c, double sign) {
      const Vector own = slopes.col(c).cwiseProduct(radii_);
      const double linear = slopes.col(c).dot(center_) + (own - sign * gradient).lpNorm<1>();
      const double size =
          slopes.col(c).cwiseAbs().dot(center_.cwiseAbs()) + own.lpNorm<1>() + gradient.lpNorm<1>();
      const double rounding = chain_error(inputs + 4) * size + kUnderflow +
                              chain_error(curved_units_ + problem_.size() + 4) * form_sizes_[c];
      double sum = linear;
      for (const double term : {substitution_.bias(c), substitution_.offset(c),
                                substitution_.error(c), form_maximum(c), safety * rounding}) {
        sum = above(sum + term);
      }
      return sum;
    };
    const Interval rest{-farthest(2 * i, -1), farthest(2 * i + 1, 1)};
    const double reach = above((round_ ? norm_above : sum_above)(gradient.data(), inputs));
    Interval& range = ranges.units[problem_.first_unit[node] + entries[i]].range;
    range = intersection(range, {below(rest.low - reach), above(rest.high + reach)});
    curved_[node].push_back({entries[i], std::move(gradient), reach, rest});
  }
}

// A term of the form is rounded at most once for each unit and node, and three times more. At any z
// the absolute terms of one unit add up to at most |weight| reach^2.
void SecondOrderRanges::add_squares(Index node, View<double> coefficients) {
  const std::vector<CurvedUnit>& units = curved_[node];
  if (units.empty()) {
    return;
  }
  Matrix& weights = scratch_;
  weights.resize(std::ssize(units), forms_.rows());
  for (Index j = 0; j < weights.rows(); ++j) {
    const double* row = coefficients.data + units[j].entry * coefficients.stride;
    const double square = units[j].reach * units[j].reach + kUnderflow * 0x1p52;
    for (Index c = 0; c < weights.cols(); ++c) {
      weights(j, c) = row[c] * units[j].curvatures[row[c] > 0 ? 1 : 0];
      form_sizes_[c] += (std::abs(weights(j, c)) + kUnderflow * 0x1p52) * square;
    }
  }
  multiply(forms_, transposed(weights), squares_[node], 1, 1);
}

// If diag(d) - M is positive definite, z' M z is at most the sum of d on the cube, and its largest
// entry on the ball. The search is for the least multiple of one such d.
double SecondOrderRanges::form_maximum(Index column) {
  if (forms_.rows() == 0) {
    return 0;
  }
  const Index inputs = problem_.inputs();
  const double* form = &forms_(column, 0);
  Vector shape = Vector::Zero(inputs);
  for (Index k = 0, place = 0; k < inputs; ++k) {
    const Eigen::Map<const Vector> row(form + place, k + 1);
    shape.head(k) += row.head(k).cwiseAbs2();
    shape[k] += row.squaredNorm();
    place += k + 1;
  }
  if (round_) {
    shape.setConstant(std::sqrt(shape.sum()));
  } else {
    // Rows that are all alike need this much.
    shape = shape.cwiseSqrt() * std::sqrt(static_cast<double>(inputs));
    shape.array() += 1e-3 * shape.mean();
  }
  double least = above(2 * sum_above(form, forms_.cols()));
  double share = 0.5;
  scratch_.resize(inputs, inputs);
  for (int halving = 0; halving < kFormHalvings; ++halving) {
    const Vector diagonal = share * shape;
    for (Index k = 0, place = 0; k < inputs; place += ++k) {
      scratch_.row(k).head(k + 1) = -Eigen::Map<const Eigen::RowVectorXd>(form + place, k + 1);
      scratch_(k, k) += diagonal[k];
    }
    const double error = chain_error(0) * largest_entry(scratch_.diagonal().cwiseAbs());
    const bool proved = proves_definite(scratch_, error, substitution_.safety_factor());
    if (proved) {
      least = smaller(least, round_ ? diagonal[0] : above(sum_above(diagonal.data(), inputs)));
    }
    share += std::ldexp(proved ? -0.25 : 0.25, -halving);
  }
  return least;
}

void SecondOrderRanges::fit(Index node, const Ranges& ranges) {
  const Index first = problem_.first_unit[node];
  if (given_up_ || problem_.first_unit[node + 1] == problem_.units()) {
    return;
  }
  std::copy_n(&ranges.units[first], problem_.nodes[node].size(), &lines_.units[first]);
  std::vector<CurvedUnit>& units = curved_[node];
  std::erase_if(units, [&](const CurvedUnit& curved) {
    const UnitBounds& unit = ranges.units[first + curved.entry];
    return unit.stable() || !(curved.reach > kUnderflow) ||
           !std::isfinite(unit.range.high - unit.range.low + curved.rest.high - curved.rest.low +
                          curved.reach);
  });
  const Index inputs = problem_.inputs();
  squares_[node].resize(std::ssize(units), inputs * (inputs + 1) / 2);
  for (Index j = 0; j < std::ssize(units); ++j) {
    CurvedUnit& curved = units[j];
    UnitBounds& unit = lines_.units[first + curved.entry];
    const SampledCurve curve(problem_.nodes[node].activation(curved.entry), unit.range,
                             SampledCurve::kMostPieces, true);
    const double slope = curve.middle_slope();
    const auto lower = curve.nearest_parabola(0, slope, curved.reach, curved.rest);
    const auto upper = curve.nearest_parabola(1, slope, curved.reach, curved.rest);
    unit.lower = {slope, lower.offset};
    unit.upper = {slope, upper.offset};
    curved.curvatures = {lower.curvature, upper.curvature};
    for (Index k = 0, place = 0; k < inputs; place += ++k) {
      squares_[node].row(j).segment(place, k + 1) =
          curved.gradient[k] * curved.gradient.head(k + 1);
    }
  }
  curved_units_ += std::ssize(units);
}

}  // namespace kinkbound::proof
