#include "proof/graph/taylor.hpp"

#include "base/narrow.hpp"
#include "proof/rounding.hpp"
#include "proof/spectral_norm.hpp"
#include "proof/value_unit.hpp"

namespace kinkbound::proof {
namespace {

constexpr Index kMostTaylorEntries = Index{1} << 22;

Index model_width(Index inputs) { return padded((inputs + 1) * (inputs + 1)); }

/// Within `radius` of a center, the slope is within `error` of slope + curvature * (u - center).
struct SlopeLine {
  double slope;
  double curvature;
  double error;
  double steepest;
};

// The slope leaves its chord by -(a third derivative) (radius^2 - (u - center)^2) / 2. Where that
// is not smaller, or not known, a level line through the slope's range serves.
SlopeLine slope_line(const Activation& activation, double center, double radius) {
  const Interval range{below(center - radius), above(center + radius)};
  const Interval slopes = unit_slopes(activation, range);
  const double middle = slopes.low / 2 + slopes.high / 2;
  const SlopeLine level{middle, 0, above(std::max(slopes.high - middle, middle - slopes.low)),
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
  const Interval left = slope_range(activation, {range.low, range.low});
  const Interval right = slope_range(activation, {range.high, range.high});
  const double curvature = (right.low - left.low) / width;
  const double slope = left.low + curvature * (center - range.low) + (stray.low + stray.high) / 2;
  const double ends = std::max(left.high - left.low, right.high - right.low);
  const double rounding = chain_error(16) * (magnitude(slopes) + magnitude(stray)) + kUnderflow;
  return {slope, curvature, (stray.high - stray.low) / 2 + 2 * ends + 4 * rounding, level.steepest};
}

Interval value_at(const Activation& activation, double u) {
  if (!activation.is_piecewise_linear()) {
    return smooth_value_at(activation, u);
  }
  const UnitLine point = unit_value_at(activation, u);
  return {below(point.value - point.error), above(point.value + point.error)};
}

}  // namespace

TaylorBound::TaylorBound(const GraphProblem& problem, double safety_factor)
    : problem_(problem),
      safety_factor_(safety_factor),
      inputs_(problem.inputs()),
      models_(problem.size()) {}

bool TaylorBound::applies_to(const GraphProblem& problem) {
  return problem.inputs() <= kMostTaylorInputs && problem.domain.kind() != Domain::Kind::all &&
         problem.first_value.back() * model_width(problem.inputs()) <= kMostTaylorEntries;
}

void TaylorBound::measure(Models& models) const {
  const Index count = models.rows.rows();
  models.value_size.resize(count);
  models.gradient_size.resize(count);
  for (Index j = 0; j < count; ++j) {
    const double* row = &models.rows(j, 0);
    models.value_size[j] = sum_above(row, inputs_ + 1);
    models.gradient_size[j] = sum_above(row + inputs_ + 1, (inputs_ + 1) * inputs_);
  }
}

void TaylorBound::map_sources(Index index) {
  const GraphNode& node = problem_.nodes[index];
  const double share = safety_factor_ * chain_error(longest_sum(node));
  Models& made = models_[index];
  made.rows.setZero(node.size(), model_width(inputs_));
  made.rows.col(0) = node.bias;
  made.value_error = share * node.bias.cwiseAbs();
  made.gradient_error.setZero(node.size());
  for (const auto& [source, step] : node.terms) {
    const Models& given = models_[source];
    step.apply<double>(made.rows, given.rows, true);
    step.add_absolute(made.value_error, given.value_error + share * given.value_size);
    step.add_absolute(made.gradient_error, given.gradient_error + share * given.gradient_size);
  }
  made.value_error = made.value_error.array() * (1 + share) + kUnderflow;
  made.gradient_error = made.gradient_error.array() * (1 + share) + kUnderflow;
}

// The value is the integral of the slope's line, whose square term is from 0 to half the curvature
// times radius^2. The gradient is the slope times that of the pre-activation, and the product of
// their two linear parts goes into the remainder.
void TaylorBound::pass_unit(const Activation& activation, Models& models, Index j) const {
  double* value = &models.rows(j, 0);
  double* gradient = value + inputs_ + 1;
  double& value_error = models.value_error[j];
  double& gradient_error = models.gradient_error[j];
  const double swing = sum_above(value + 1, inputs_);
  const double radius = above(swing + value_error);
  if (!(std::abs(value[0]) + radius < 1e100)) {
    gradient_error = kUnproved;
    return;
  }
  const auto [slope, curvature, error, steepest] = slope_line(activation, value[0], radius);
  const double share = safety_factor_ * chain_error(inputs_ + 16);

  const double constant_length = norm_above(gradient, inputs_);
  double linear_length = 0;
  for (Index k = 1; k <= inputs_; ++k) {
    double* part = gradient + k * inputs_;
    linear_length += norm_above(part, inputs_);
    for (Index i = 0; i < inputs_; ++i) {
      part[i] = slope * part[i] + curvature * value[k] * gradient[i];
    }
  }
  const double bend = std::abs(curvature);
  const double slope_error = error + bend * value_error + share * (std::abs(slope) + bend * swing);
  gradient_error = (steepest * gradient_error + slope_error * (constant_length + linear_length) +
                    bend * swing * linear_length) *
                       (1 + share) +
                   kUnderflow;

  const Interval middle = value_at(activation, value[0]);
  const double square = curvature * radius * radius / 4;
  value_error = (std::abs(slope) * value_error + error * radius + std::abs(square) +
                 (middle.high - middle.low) +
                 share * (magnitude(middle) + std::abs(square) + std::abs(slope) * swing)) *
                    (1 + share) +
                kUnderflow;
  value[0] = middle.low + square;
  for (Index k = 0; k < inputs_; ++k) {
    value[k + 1] *= slope;
    gradient[k] *= slope;
  }
}

// From the inf-norm or into the 1-norm, groups are added up by the triangle inequality.
double TaylorBound::norm_or_more(const Matrix& matrix, double enough) const {
  const Norm from = problem_.lines.input_norm();
  const Norm into = problem_.lines.output_norm();
  if (from == Norm::l2 && into == Norm::l2) {
    const double bound = norm_above(matrix.data(), matrix.size());
    if (bound <= enough || matrix.cols() == 1) {
      return std::max(bound, enough);
    }
    SpectralNorm norm(matrix, safety_factor_);
    return norm.at_most(enough) ? enough : std::max(std::min(bound, norm.tight_bound()), enough);
  }
  const bool by_rows = into == Norm::linf || from == Norm::l2;
  Vector norms(by_rows ? matrix.rows() : matrix.cols());
  for (Index k = 0; k < norms.size(); ++k) {
    norms[k] =
        by_rows ? length_above(matrix.row(k), dual(from)) : length_above(matrix.col(k), into);
  }
  return std::max(length_above(norms, by_rows ? into : dual(from)), enough);
}

double TaylorBound::largest_at_corners(const SidePart& inputs, const SidePart& outputs,
                                       double enough) {
  // The constant part of the groups' Jacobian, and its coefficient in each t_k.
  std::vector<Matrix> parts(inputs_ + 1, Matrix::Zero(outputs.groups(), inputs.groups()));
  for (Index i = 0; i < std::ssize(outputs.entries); ++i) {
    const auto [row, sign] = outputs.entries[i];
    for (Index j = 0; j < std::ssize(inputs.entries); ++j) {
      const auto [column, factor] = inputs.entries[j];
      for (Index k = 0; k <= inputs_; ++k) {
        parts[k](outputs.group_of(i), inputs.group_of(j)) +=
            std::copysign(1.0, sign * factor) *
            models_.back().rows(row, inputs_ + 1 + k * inputs_ + column);
      }
    }
  }
  double largest = enough;
  Matrix jacobian;
  for (Index corner = 0; corner < Index{1} << inputs_; ++corner) {
    jacobian = parts[0];
    for (Index k = 0; k < inputs_; ++k) {
      jacobian += ((corner >> k) % 2 == 0 ? 1.0 : -1.0) * parts[k + 1];
    }
    largest = norm_or_more(jacobian, largest);
  }
  return largest;
}

double TaylorBound::prove(const GraphRegion& region, double stated) {
  if (!applies_to(problem_)) {
    return kUnproved;
  }
  Models& input = models_[0];
  input.rows.setZero(inputs_, model_width(inputs_));
  input.value_error.setZero(inputs_);
  input.gradient_error.setZero(inputs_);
  for (Index k = 0; k < inputs_; ++k) {
    const auto [low, high] = region.box()[k];
    const double center = input.rows(k, 0) = low / 2 + high / 2;
    input.rows(k, k + 1) = above(std::max(high - center, center - low));
    input.rows(k, inputs_ + 1 + k) = problem_.lines.input_scales()[k];
  }
  measure(input);
  for (Index index = 1; index < problem_.size(); ++index) {
    const GraphNode& node = problem_.nodes[index];
    map_sources(index);
    for (Index j = 0; j < node.size() && node.has_units(); ++j) {
      pass_unit(node.activation(j), models_[index], j);
    }
    measure(models_[index]);
    if (!(models_[index].gradient_error.sum() + models_[index].gradient_size.sum() < 1e100)) {
      return remainder_ = kUnproved;
    }
  }
  const Models& output = models_.back();
  const SidePart outputs = problem_.lines.outputs(region.lines());
  // The sums that make a corner's matrix are rounded too.
  const double share = safety_factor_ * chain_error(inputs_ * (outputs.tied + 1) + 4);
  const Vector errors = (output.gradient_error + share * output.gradient_size)
                            .segment(outputs.entries[0].index, std::ssize(outputs.entries));
  const double stretch = problem_.lines.input_norm() == Norm::linf ? std::sqrt(inputs_ + 0.0) : 1;
  remainder_ = length_above(errors, problem_.lines.output_norm()) * stretch * (1 + share);
  // What is left for the corners, rounded so that adding the remainder gives no more than `stated`.
  const double enough = std::max(stated * (1 - 0x1p-48) - remainder_, 0.0);
  const SidePart inputs = problem_.lines.inputs(region.lines());
  const double bound = above(largest_at_corners(inputs, outputs, enough) + remainder_);
  return stated > 0 ? bound : bound * (1 + 0x1p-44);
}

}  // namespace kinkbound::proof
