#include "proof/graph/taylor.hpp"

#include <array>

#include "base/narrow.hpp"
#include "base/simd.hpp"
#include "proof/activations/value_unit.hpp"
#include "proof/arithmetic/rounding.hpp"
#include "proof/arithmetic/spectral_norm.hpp"
#include "proof/couplings/taylor_model.hpp"

namespace kinkbound::proof {
namespace {

constexpr Index kMostTaylorEntries = Index{1} << 22;
/// With the least share of rounding, fourth powers of the entries stay finite.
constexpr double kLargestTaylorEntry = 1e55;

Index model_width(Index inputs) { return padded((inputs + 1) * (inputs + 1)); }

/// What is known of an activation on the range of one pre-activation.
struct UnitFacts {
  Interval range;
  Interval slopes;
  /// The slopes at the two ends, and the value at the center.
  Interval left;
  Interval right;
  Interval value;
};

UnitFacts facts_of(const Activation& activation, double center, Interval range) {
  UnitFacts facts{range, unit_slopes(activation, range), {}, {}, {}};
  if (activation.is_piecewise_linear()) {
    const UnitLine point = unit_value_at(activation, center);
    facts.value = {below(point.value - point.error), above(point.value + point.error)};
  } else {
    facts.left = slope_range(activation, {range.low, range.low});
    facts.right = slope_range(activation, {range.high, range.high});
    facts.value = smooth_value_at(activation, center);
  }
  return facts;
}

/// From `logistic_at`. The slope is greatest at 0, and falls on both sides.
UnitFacts logistic_facts(double peak, Interval range, double left, double right, double value) {
  const auto around = [](double slope) {
    const double error = kLogisticError * slope + 1e-249;
    return Interval{larger(slope - error, 0.0), slope + error};
  };
  UnitFacts facts{
      range, {}, around(left), around(right), {value - kLogisticError, value + kLogisticError}};
  facts.slopes = hull(facts.left, facts.right);
  facts.slopes = {facts.slopes.low,
                  strictly_inside(0, range) ? peak : smaller(facts.slopes.high, peak)};
  return facts;
}

// The slope leaves its chord by -(a third derivative) (radius^2 - (u - center)^2) / 2. Where that
// is not smaller, or not known, a level line through the slope's range serves.
SlopeLine slope_line(const Activation& activation, double center, const UnitFacts& facts) {
  const auto& [range, slopes, left, right, value] = facts;
  const double middle = slopes.low / 2 + slopes.high / 2;
  const SlopeLine level{middle, 0, above(larger(slopes.high - middle, middle - slopes.low)),
                        magnitude(slopes)};
  if (activation.is_piecewise_linear()) {
    return level;
  }
  const double width = range.high - range.low;
  const Interval third = hull(third_derivative_range(activation, range, slopes), {0, 0});
  const Interval stray{-third.high * width * width / 8, -third.low * width * width / 8};
  if (!(stray.high - stray.low < 2 * level.error)) {
    return level;
  }
  const double curvature = (right.low - left.low) / width;
  const double slope = left.low + curvature * (center - range.low) + (stray.low + stray.high) / 2;
  const double ends = larger(left.high - left.low, right.high - right.low);
  const double rounding = chain_error(16) * (magnitude(slopes) + magnitude(stray)) + kUnderflow;
  return {slope, curvature, (stray.high - stray.low) / 2 + 2 * ends + 4 * rounding, level.steepest};
}

/// One entry's row of a node's models, and its two errors.
struct Model {
  double* value;
  double* errors;
};

// The value is the integral of the slope's line, whose square term is from 0 to half the curvature
// times radius^2. The gradient is the slope times that of the pre-activation, and the product of
// their two linear parts goes into the remainder. `share` pays for the rounding here, and once more
// for that of the sums that read the unit.
[[gnu::always_inline]] inline void pass_unit_of(Index inputs, Model model, const SlopeLine& line,
                                                Interval middle, double share) {
  double* __restrict value = model.value;
  double* __restrict gradient = value + inputs + 1;
  const double value_error = model.errors[0];
  const auto [slope, curvature, error, steepest] = line;
  const double swing = sum_above(value + 1, inputs);
  const double radius = above(swing + value_error);
  const double constant_length = norm_above(gradient, inputs);
  double linear_length = 0;
  for (Index k = 1; k <= inputs; ++k) {
    double* part = gradient + k * inputs;
    linear_length += norm_above(part, inputs);
    const double pull = curvature * value[k];
    for (Index i = 0; i < inputs; ++i) {
      part[i] = slope * part[i] + pull * gradient[i];
    }
  }
  const double bend = std::abs(curvature);
  const double slope_error =
      error + bend * value_error + 2 * share * (std::abs(slope) + bend * swing);
  model.errors[1] = (steepest * model.errors[1] + slope_error * (constant_length + linear_length) +
                     bend * swing * linear_length) *
                        (1 + share) +
                    kUnderflow;

  const double square = curvature * radius * radius / 4;
  const double size = magnitude(middle) + std::abs(square) + std::abs(slope) * swing;
  model.errors[0] = (std::abs(slope) * value_error + error * radius + std::abs(square) +
                     (middle.high - middle.low) + 2 * share * size) *
                        (1 + share) +
                    kUnderflow;
  value[0] = middle.low + square;
  for (Index k = 0; k < inputs; ++k) {
    value[k + 1] *= slope;
    gradient[k] *= slope;
  }
}

/// The commonest sizes get loops of a known length.
KINKBOUND_VECTORISED void pass_unit(Index inputs, Model model, const SlopeLine& line,
                                    Interval middle, double share) {
  if (inputs == 4) {
    pass_unit_of(4, model, line, middle, share);
  } else if (inputs == 3) {
    pass_unit_of(3, model, line, middle, share);
  } else {
    pass_unit_of(inputs, model, line, middle, share);
  }
}

/// The norm of `count` entries that lie `stride` apart, before rounding is allowed for.
double strided_norm(const double* entries, Index count, Index stride, Norm norm) {
  double total = 0;
  for (Index k = 0; k < count; ++k) {
    const double size = std::abs(entries[k * stride]);
    total =
        norm == Norm::linf ? larger(total, size) : total + (norm == Norm::l2 ? size * size : size);
  }
  return norm == Norm::l2 ? std::sqrt(total + kUnderflow) : total;
}

/// The same for the 2-norm of two rows, from their Gram matrix.
double norm_of_two_rows(const Matrix& matrix) {
  const double first = matrix.row(0).squaredNorm();
  const double second = matrix.row(1).squaredNorm();
  const double cross = matrix.row(0).dot(matrix.row(1));
  const double half = (first - second) / 2;
  return std::sqrt((first + second) / 2 + std::sqrt(half * half + cross * cross + kUnderflow));
}

}  // namespace

SlopeLine slope_line_on(const Activation& activation, double center, Interval range) {
  return slope_line(activation, center, facts_of(activation, center, range));
}

void pass_taylor_unit(const Activation& activation, Index inputs, double* row, double* errors,
                      double share) {
  const double radius = above(sum_above(row + 1, inputs) + errors[0]);
  if (!(std::abs(row[0]) + radius < kLargestTaylorEntry)) {
    errors[0] = errors[1] = kUnproved;
    return;
  }
  const UnitFacts facts =
      facts_of(activation, row[0], {below(row[0] - radius), above(row[0] + radius)});
  pass_unit(inputs, {row, errors}, slope_line(activation, row[0], facts), facts.value, share);
}

TaylorBound::TaylorBound(const GraphProblem& problem, double safety_factor)
    : problem_(problem),
      safety_factor_(safety_factor),
      inputs_(problem.inputs()),
      share_(safety_factor * chain_error(problem.longest_chain + inputs_ * problem.outputs() + 16)),
      models_(problem.size()) {}

bool TaylorBound::applies_to(const GraphProblem& problem) {
  return problem.inputs() <= kMostTaylorInputs &&
         problem.first_value.back() * model_width(problem.inputs()) <= kMostTaylorEntries;
}

void TaylorBound::charge_rounding(Models& models) const {
  for (Index j = 0; j < models.rows.rows(); ++j) {
    const double* row = &models.rows(j, 0);
    models.errors(j, 0) += share_ * sum_above(row, inputs_ + 1);
    models.errors(j, 1) += share_ * sum_above(row + inputs_ + 1, (inputs_ + 1) * inputs_);
  }
}

void TaylorBound::map_sources(Index index) {
  const GraphNode& node = problem_.nodes[index];
  Models& made = models_[index];
  made.rows.setZero(node.size(), model_width(inputs_));
  made.rows.col(0) = node.bias;
  made.errors.setZero(node.size(), kLanes);
  made.errors.col(0) = share_ * node.bias.cwiseAbs();
  absolute_weights_.resize(problem_.size());
  absolute_weights_[index].resize(node.terms.size());
  for (size_t term = 0; term < node.terms.size(); ++term) {
    const auto& [source, step] = node.terms[term];
    const Models& given = models_[source];
    step.apply<double>(made.rows, given.rows, true);
    if (step.kind() == LinearOperator::Kind::dense) {
      Matrix& absolute = absolute_weights_[index][term];
      if (absolute.size() == 0) {
        absolute = step.weight().cwiseAbs();
      }
      narrow_multiply(made.errors, absolute, given.errors, true);
      continue;
    }
    for (const Index column : {0, 1}) {
      Vector sums = made.errors.col(column);
      step.add_absolute(sums, given.errors.col(column));
      made.errors.col(column) = sums;
    }
  }
  made.errors.leftCols<2>() = made.errors.leftCols<2>().array() * (1 + share_) + kUnderflow;
}

void TaylorBound::pass_units(Index index) {
  const GraphNode& node = problem_.nodes[index];
  Models& models = models_[index];
  // The low ends of the ranges, the high ends, and the centers.
  points_.resize(3, node.size());
  for (Index j = 0; j < node.size(); ++j) {
    const double center = points_(2, j) = models.rows(j, 0);
    const double radius = above(sum_above(&models.rows(j, 1), inputs_) + models.errors(j, 0));
    points_(0, j) = below(center - radius);
    points_(1, j) = above(center + radius);
  }
  if (!((points_.array().abs() < kLargestTaylorEntry).all())) {
    models.errors.setConstant(kUnproved);
    return;
  }
  const Activation& first = node.activation(0);
  const bool logistic = node.activations().size() == 1 && is_logistic(first);
  if (logistic) {
    values_.resize(3, node.size());
    slopes_.resize(3, node.size());
    logistic_at(first, points_.data(), points_.size(), values_.data(), slopes_.data());
  }
  const double peak = first.kind() == Activation::Kind::tanh ? 1 : 0.25;
  for (Index j = 0; j < node.size(); ++j) {
    const Interval range{points_(0, j), points_(1, j)};
    const UnitFacts facts =
        logistic ? logistic_facts(peak, range, slopes_(0, j), slopes_(1, j), values_(2, j))
                 : facts_of(node.activation(j), points_(2, j), range);
    pass_unit(inputs_, {&models.rows(j, 0), &models.errors(j, 0)},
              slope_line(node.activation(j), points_(2, j), facts), facts.value, share_);
  }
}

// From the inf-norm or into the 1-norm, groups are added up by the triangle inequality.
double TaylorBound::norm_or_more(const Matrix& matrix, double enough) const {
  const Norm from = problem_.slices.input_norm();
  const Norm into = problem_.slices.output_norm();
  const double rounding = 1 + chain_error(4 * matrix.size() + 8);
  if (from == Norm::l2 && into == Norm::l2 && matrix.cols() > 1) {
    const double bound = matrix.rows() == 2 ? rounding * norm_of_two_rows(matrix)
                                            : norm_above(matrix.data(), matrix.size());
    if (bound <= enough || matrix.rows() == 2) {
      return larger(bound, enough);
    }
    SpectralNorm norm(matrix, safety_factor_);
    return norm.at_most(enough) ? enough : larger(smaller(bound, norm.tight_bound()), enough);
  }
  const bool by_rows = into == Norm::linf || from == Norm::l2;
  const Norm outer = by_rows ? into : dual(from);
  double total = 0;
  for (Index k = 0; k < (by_rows ? matrix.rows() : matrix.cols()); ++k) {
    const std::array pair{
        total, by_rows ? strided_norm(&matrix(k, 0), matrix.cols(), 1, dual(from))
                       : strided_norm(&matrix(0, k), matrix.rows(), matrix.cols(), into)};
    total = k == 0 ? pair[1] : strided_norm(pair.data(), 2, 1, outer);
  }
  return larger(rounding * total, enough);
}

double TaylorBound::largest_at_corners(const SidePart& inputs, const SidePart& outputs,
                                       double enough) {
  // The constant part of the groups' Jacobian, and its coefficient in each t_k, one a row.
  const Index size = outputs.groups() * inputs.groups();
  parts_.setZero(inputs_ + 1, size);
  for (Index i = 0; i < std::ssize(outputs.entries); ++i) {
    const auto [row, sign] = outputs.entries[i];
    for (Index j = 0; j < std::ssize(inputs.entries); ++j) {
      const auto [column, factor] = inputs.entries[j];
      for (Index k = 0; k <= inputs_; ++k) {
        parts_(k, outputs.group_of(i) * inputs.groups() + inputs.group_of(j)) +=
            std::copysign(1.0, sign * factor) *
            models_.back().rows(row, inputs_ + 1 + k * inputs_ + column);
      }
    }
  }
  double largest = enough;
  jacobian_.resize(outputs.groups(), inputs.groups());
  for (Index corner = 0; corner < Index{1} << inputs_; ++corner) {
    for (Index place = 0; place < size; ++place) {
      double entry = parts_(0, place);
      for (Index k = 0; k < inputs_; ++k) {
        entry += static_cast<double>(1 - 2 * ((corner >> k) & 1)) * parts_(k + 1, place);
      }
      jacobian_.data()[place] = entry;
    }
    largest = norm_or_more(jacobian_, largest);
  }
  return largest;
}

// Each node counts alike on the whole domain, and then as its ranges shrink.
void TaylorBound::add_blame(const GraphRegion& region, const Models& models) {
  const auto swings = models.rows.middleCols(1, inputs_).cwiseAbs();
  const Vector zooms = Vector::NullaryExpr(inputs_, [&](Index k) {
    const Interval whole = bounds_of_input(problem_.domain, k);
    return (whole.high - whole.low) / (region.box()[k].high - region.box()[k].low);
  });
  blame_ +=
      swings.transpose() * swings.rowwise().sum() / ((swings * zooms).squaredNorm() + kUnderflow);
}

double TaylorBound::prove(const GraphRegion& region, double stated) {
  if (!applies_to(problem_) || region.pivot() != inputs_) {
    return remainder_ = kUnproved;
  }
  Models& input = models_[0];
  input.rows.setZero(inputs_, model_width(inputs_));
  input.errors.setZero(inputs_, kLanes);
  for (Index k = 0; k < inputs_; ++k) {
    const auto [low, high] = region.box()[k];
    const double center = input.rows(k, 0) = low / 2 + high / 2;
    input.rows(k, k + 1) = above(larger(high - center, center - low));
    input.rows(k, inputs_ + 1 + k) = problem_.slices.input_scales()[k];
  }
  charge_rounding(input);
  blame_.setZero(inputs_);
  for (Index index = 1; index < problem_.size(); ++index) {
    map_sources(index);
    const GraphNode& node = problem_.nodes[index];
    if (problem_.general && node.has_units()) {
      add_blame(region, models_[index]);
    }
    if (node.coupling()) {
      pass_coupled_models(*node.coupling(), inputs_, share_, models_[index].rows,
                          models_[index].errors);
      charge_rounding(models_[index]);
    } else if (node.has_units()) {
      pass_units(index);
    } else {
      charge_rounding(models_[index]);
    }
    // The errors hold a share of the sizes, so this keeps those finite too.
    if (!(models_[index].errors.leftCols<2>().sum() < kLargestTaylorEntry)) {
      return remainder_ = kUnproved;
    }
  }
  const SidePart outputs = problem_.slices.outputs(region.slices());
  const double* errors = &models_.back().errors(outputs.entries[0].index, 1);
  const double stretch = problem_.slices.input_norm() == Norm::linf ? std::sqrt(inputs_) : 1;
  remainder_ =
      strided_norm(errors, std::ssize(outputs.entries), kLanes, problem_.slices.output_norm()) *
      stretch * (1 + share_);
  // What is left for the corners, rounded so that adding the remainder gives no more than `stated`.
  const double enough = larger(stated * (1 - 0x1p-48) - remainder_, 0.0);
  const SidePart inputs = problem_.slices.inputs(region.slices());
  const double bound = above(largest_at_corners(inputs, outputs, enough) + remainder_);
  return safety_factor_ > 1 ? bound * (1 + 0x1p-44) : bound;
}

}  // namespace kinkbound::proof
