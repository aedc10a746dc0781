#include "proof/value_bound.hpp"

#include <algorithm>
#include <array>

#include "base/blas.hpp"
#include "base/interrupt.hpp"
#include "model/question.hpp"
#include "proof/rounding.hpp"
#include "proof/smooth.hpp"
#include "proof/value_norm.hpp"
#include "proof/value_unit.hpp"

namespace kinkbound::proof {
namespace {

constexpr double kLargestValue = 1e100;

/// On a cell, a row's z is center + <v, u> to within `error`, where v = row * radii, and
/// |<v, u>| <= reach.
struct RowSpan {
  double center = 0;
  double reach = 0;
  double error = 0;

  [[nodiscard]] double radius() const { return above(reach + error); }
  [[nodiscard]] Interval range() const {
    return {below(center - radius()), above(center + radius())};
  }
};

RowSpan row_span(const double* row, double bias, const ValueCell& cell) {
  const Index size = cell.center.size();
  double center = bias;
  double magnitude = std::abs(bias);
  double sum = 0;
  double square = kUnderflow;
  for (Index k = 0; k < size; ++k) {
    const double step = row[k] * cell.radii[k];
    center += row[k] * cell.center[k];
    magnitude += std::abs(row[k] * cell.center[k]);
    sum += std::abs(step);
    square += step * step;
  }
  const double reach = (cell.round ? std::sqrt(square) : sum) * (1 + chain_error(size));
  return {center, reach, chain_error(size + 2) * (magnitude + reach) + kUnderflow};
}

double size_above(const double* values, Index size, Norm norm) {
  if (norm == Norm::linf) {
    return largest_entry(Eigen::Map<const Vector>(values, size).cwiseAbs());
  }
  return (norm == Norm::l1 ? sum_above : norm_above)(values, size);
}

/// The chosen output weight of one unit, or the sum for two, rounded once.
double summed_output(const Matrix& weights, const Question& question, Index output, Index unit,
                     std::optional<Index> other) {
  if (!question.margin) {
    const Index row = question.output.value_or(output);
    return weights(row, unit) + (other ? weights(row, *other) : 0);
  }
  const Rational sum = chosen_entry(weights, question, 0, unit) +
                       (other ? chosen_entry(weights, question, 0, *other) : Rational());
  return sum > 0 ? round_up(sum) : round_down(sum);
}

}  // namespace

/// Row `output` of the outputs, times a number that is within `line.error` of
/// line.value + line.slope <v, u>, and within sector.error + spread |<v, u> + shift| of
/// sector.value + sector.slope <v, u>.
struct ValueBound::Term {
  Index row = 0;
  Index output = 0;
  double reach = 0;
  UnitLine line;
  UnitLine sector;
  double spread = 0;
  double shift = 0;

  static Term sloped(Index row, Index output, const RowSpan& span, Interval slopes) {
    const double steepest = larger(-slopes.low, slopes.high);
    Term term;
    term.row = row;
    term.output = output;
    term.reach = span.reach;
    term.sector.slope = (slopes.low + slopes.high) / 2;
    term.sector.error = 2 * steepest * span.error;
    term.spread = larger(slopes.high - term.sector.slope, term.sector.slope - slopes.low);
    return term;
  }

  static Term of_unit(Index unit, const Activation& activation, const RowSpan& span) {
    Term term = sloped(unit, unit, span, unit_slopes(activation, span.range()));
    const UnitLine middle = unit_value_at(activation, span.center);
    term.sector.value = middle.value;
    term.line = unit_line(activation, span.center, span.radius());
    term.line.error += term.sector.error;
    term.sector.error += middle.error;
    return term;
  }

  static Term of_gap(Index row, Index output, const RowSpan& span, Interval slopes) {
    Term term = sloped(row, output, span, slopes);
    term.shift = span.center;
    term.sector.value = term.sector.slope * span.center;
    term.line = term.sector;
    term.line.error += term.sector_width();
    return term;
  }

  [[nodiscard]] double sector_width() const { return spread * (reach + std::abs(shift)); }
};

ValueCell cell_around(const Vector& lower, const Vector& upper) {
  ValueCell cell{lower, lower};
  for (Index k = 0; k < lower.size(); ++k) {
    const double center = lower[k] / 2 + upper[k] / 2;
    const double radius = larger(upper[k] - center, center - lower[k]);
    cell.center[k] = center;
    cell.radii[k] = radius > 0 ? above(radius) : 0;
  }
  return cell;
}

double slope_by_units(const Network& network, const Question& checked) {
  Norm dual = Norm::l2;
  if (checked.norm != Norm::l2) {
    dual = checked.norm == Norm::l1 ? Norm::linf : Norm::l1;
  }
  Vector output(chosen_outputs(network, checked));
  double sum = 0;
  for (Index unit = 0; unit < network.width(); ++unit) {
    for (Index k = 0; k < output.size(); ++k) {
      output[k] = summed_output(network.output_weight, checked, k, unit, std::nullopt);
    }
    const double row = size_above(&network.hidden_weight(unit, 0), network.inputs(), dual);
    const double gain = above(row * size_above(output.data(), output.size(), checked.norm));
    sum = above(sum + above(gain * steepest_slope(network.activation(unit))));
  }
  return std::fmin(sum, kUnproved);
}

ValueBound::ValueBound(const Network& network, const Question& checked, UnitPairs pairs)
    : network_(network), norm_(checked.norm), pairs_(std::move(pairs)) {
  const Index width = network.width();
  const Index count = width + std::ssize(pairs_);
  rows_.resize(count, network.inputs());
  biases_.resize(count);
  outputs_.resize(count, chosen_outputs(network, checked));
  std::vector<bool> paired(width);
  for (Index row = 0; row < count; ++row) {
    interruption_point();
    const Index unit = row < width ? row : pairs_[row - width].first;
    std::optional<Index> other;
    if (row >= width) {
      other = pairs_[row - width].second;
      paired[unit] = paired[*other] = true;
    }
    for (Index k = 0; k < network.inputs(); ++k) {
      rows_(row, k) =
          network.hidden_weight(unit, k) - (other ? network.hidden_weight(*other, k) : 0);
    }
    biases_[row] = network.hidden_bias[unit] - (other ? network.hidden_bias[*other] : 0);
    for (Index k = 0; k < outputs_.cols(); ++k) {
      outputs_(row, k) = summed_output(network.output_weight, checked, k, unit, other);
    }
  }
  for (Index unit = 0; unit < width; ++unit) {
    if (!paired[unit]) {
      unpaired_.push_back(unit);
    }
  }
}

/// None on overflow.
std::vector<ValueBound::Term> ValueBound::terms(const ValueCell& cell) const {
  std::vector<RowSpan> spans;
  for (Index row = 0; row < rows_.rows(); ++row) {
    spans.push_back(row_span(&rows_(row, 0), biases_[row], cell));
    if (!(std::abs(spans[row].center) + spans[row].radius() < kLargestValue)) {
      return {};
    }
  }
  const auto single = [&](Index unit) {
    return Term::of_unit(unit, network_.activation(unit), spans[unit]);
  };
  const auto loss = [&](const Term& term) {
    return term.line.error * sum_above(&outputs_(term.output, 0), outputs_.cols());
  };
  std::vector<Term> terms;
  std::ranges::transform(unpaired_, std::back_inserter(terms), single);
  Index row = network_.width();
  for (const auto& [unit, other] : pairs_) {
    interruption_point();
    const Interval z = spans[unit].range();
    const Interval other_z = spans[other].range();
    const Interval slopes = unit_slopes(
        network_.activation(unit), {smaller(z.low, other_z.low), larger(z.high, other_z.high)});
    const std::array apart = {single(unit), single(other)};
    std::array together = {Term::of_gap(row, unit, spans[row], slopes), apart[1]};
    together[1].output = row++;
    const bool pays = loss(together[0]) + loss(together[1]) <= loss(apart[0]) + loss(apart[1]);
    std::ranges::copy(pays ? together : apart, std::back_inserter(terms));
  }
  return terms;
}

/// A term's remainder joins the common block if its own bound is over `joint_share` of its
/// sector's width.
double ValueBound::sum_of(const std::vector<Term>& terms, const ValueCell& cell, double joint_share,
                          int rounds) const {
  const Index inputs = rows_.cols();
  const Index count = std::ssize(terms);
  EllipsoidSum sum(outputs_.cols());
  Matrix lines(count, inputs + 1);
  Matrix weights(count, outputs_.cols());
  std::vector<const Term*> joint;
  double magnitude = 0;
  for (Index j = 0; j < count; ++j) {
    interruption_point();
    const Term& term = terms[j];
    const bool shared = term.spread > 0 && term.line.error > joint_share * term.sector_width();
    const UnitLine& line = shared ? term.sector : term.line;
    const double* output = &outputs_(term.output, 0);
    for (Index k = 0; k < inputs; ++k) {
      lines(j, k) = line.slope * (rows_(term.row, k) * cell.radii[k]);
    }
    lines(j, inputs) = line.value;
    std::copy_n(output, outputs_.cols(), &weights(j, 0));
    sum.add_row(output, line.error + kUnderflow);
    sum.close_block();
    if (shared) {
      joint.push_back(&term);
    }
    magnitude += sum_above(output, outputs_.cols()) *
                 (std::abs(line.value) + std::abs(line.slope) * term.reach + line.error +
                  term.sector_width() + kUnderflow);
  }
  if (!(magnitude < kLargestValue)) {
    return kUnproved;
  }
  const Matrix affine = product(transposed(lines), weights);
  for (Index k = 0; k <= inputs; ++k) {
    sum.add_row(&affine(k, 0), 1);
    if (!cell.round || k >= inputs - 1) {
      sum.close_block();
    }
  }
  if (!joint.empty() && !add_joint_block(sum, joint, cell)) {
    return kUnproved;
  }
  const double rounding = chain_error(count + 16) * magnitude + kUnderflow;
  return std::fmin(above(sum.largest(norm_, rounds) + rounding), kUnproved);
}

// For any t > 0, the vector of t_j (<v_j, u> + shift_j) is no longer than |T V| |u| + |T shift|.
bool ValueBound::add_joint_block(EllipsoidSum& sum, const std::vector<const Term*>& joint,
                                 const ValueCell& cell) const {
  const Index inputs = rows_.cols();
  const Index count = std::ssize(joint);
  Matrix stack(count, inputs);
  std::vector<double> scales(count);
  std::vector<double> shifts(count);
  for (Index j = 0; j < count; ++j) {
    interruption_point();
    const Term& term = *joint[j];
    const double strength = term.spread * norm_above(&outputs_(term.output, 0), outputs_.cols());
    const double scale = std::sqrt(strength / (term.reach + std::abs(term.shift)));
    scales[j] = std::fmin(std::fmax(scale, 1e-50), 1e50);
    shifts[j] = scales[j] * term.shift;
    for (Index k = 0; k < inputs; ++k) {
      stack(j, k) = scales[j] * (rows_(term.row, k) * cell.radii[k]);
    }
  }
  const auto moving =
      std::count_if(cell.radii.begin(), cell.radii.end(), [](double radius) { return radius > 0; });
  const double longest_u = cell.round ? 1 : std::sqrt(static_cast<double>(moving));
  const double length =
      (spectral_above(stack) * longest_u + norm_above(shifts.data(), count)) * (1 + chain_error(8));
  for (Index j = 0; j < count; ++j) {
    const double* output = &outputs_(joint[j]->output, 0);
    const double factor = (joint[j]->spread / scales[j] + kUnderflow) * length + kUnderflow;
    if (!(factor * sum_above(output, outputs_.cols()) < kLargestValue)) {
      return false;
    }
    sum.add_row(output, factor);
  }
  sum.close_block();
  return true;
}

double ValueBound::on(const ValueCell& cell, bool thorough) const {
  const std::vector<Term> relaxed = terms(cell);
  if (relaxed.empty()) {
    return kUnproved;
  }
  const int rounds = thorough ? 30 : 2;
  double bound = sum_of(relaxed, cell, kUnproved, rounds);
  if (thorough) {
    for (const double share : {0.75, 0.3, 0.1}) {
      bound = smaller(bound, sum_of(relaxed, cell, share, rounds));
    }
  }
  return bound;
}

}  // namespace kinkbound::proof
