#include "proof/canon/rounded_form.hpp"

#include <cmath>

#include "base/blas.hpp"
#include "base/interrupt.hpp"
#include "proof/arithmetic/rounding.hpp"
#include "proof/canon/plan.hpp"

namespace kinkbound::proof {
namespace {

// A skip term of more products than this is summed in float64, with a bound on its error.
constexpr double kMostExactSkipProducts = 4e6;
// The rounding error of a smaller product could itself underflow.
constexpr double kLeastCheckedProduct = 0x1p-960;

double vector_norm_above(const Vector& vector) { return norm_above(vector.data(), vector.size()); }

/// A kink as a ReLU unit with the row of one of its units, times `sign`.
struct KinkUnit {
  const Bend* bend = nullptr;
  double sign = 1;
  double bias = 0;
  Vector output;
  double bias_error = 0;
  double output_error = 0;

  [[nodiscard]] bool exact() const { return bias_error == 0 && output_error == 0; }
};

/// Sets the output weights to `factor` times the unit's own, with no exact number for each.
void scale_own_output(const Network& network, const Rational& factor, KinkUnit& unit) {
  Rounder rounder;
  const double near = rounder(factor);
  unit.output = network.output_weight.col(unit.bend->unit);
  bool exact = rounder.error() == 0;
  if (std::abs(near) == 1) {
    unit.output *= near;
  } else {
    for (double& weight : unit.output) {
      const double product = weight * near;
      exact = exact && (weight == 0 || (std::abs(product) >= kLeastCheckedProduct &&
                                        std::fma(weight, near, -product) == 0));
      weight = product;
    }
  }
  unit.output_error = exact ? 0 : chain_error(2) * vector_norm_above(unit.output);
}

KinkUnit unit_from_bend(const Network& network, const PlannedKink& kink, const Bend& bend) {
  KinkUnit unit;
  unit.bend = &bend;
  unit.sign = kink.flipped == (bend.gain < 0) ? 1 : -1;
  Rounder bias;
  unit.bias =
      unit.sign * bias(Rational(network.hidden_bias[bend.unit]) - Rational(bend.breakpoint));
  unit.bias_error = bias.error();
  if (kink.direction->factored) {
    scale_own_output(network, kink.kink->jump[0], unit);
    return unit;
  }
  Rounder weight;
  unit.output.resize(network.outputs());
  for (Index output = 0; output < network.outputs(); ++output) {
    unit.output[output] = weight(kink.kink->jump[output] / abs(bend.gain));
  }
  unit.output_error = weight.error();
  return unit;
}

/// Takes the row of a unit with which nothing is rounded, if there is one.
KinkUnit kink_unit(const Network& network, const PlannedKink& kink) {
  KinkUnit first = unit_from_bend(network, kink, kink.bends[0]);
  for (size_t i = 1; i < kink.bends.size() && !first.exact(); ++i) {
    if (KinkUnit other = unit_from_bend(network, kink, kink.bends[i]); other.exact()) {
      return other;
    }
  }
  return first;
}

void write_kink(const Network& network, const Domain& domain, const KinkForm& form,
                const PlannedKink& kink, RoundedCanon& canon) {
  const KinkUnit unit = kink_unit(network, kink);
  const Index source = unit.bend->unit;
  const Index place = std::ssize(canon.kinks);
  canon.network.hidden_weight.row(place) = unit.sign * network.hidden_weight.row(source);
  canon.network.hidden_bias[place] = unit.bias;
  canon.network.output_weight.col(place) = unit.output;
  if (!unit.exact()) {
    canon.change.add(
        affine_extent(domain, &canon.network.hidden_weight(place, 0), network.inputs(), unit.bias),
        unit.output_error);
    canon.change.add({unit.bias_error, 0}, vector_norm_above(unit.output));
    canon.change.add({unit.bias_error, 0}, unit.output_error);
  }

  const Vector row = form.rows(network).row(source);
  const double length = row.stableNorm();
  const Rational offset = Rational(unit.bend->breakpoint) - form.biases[source];
  CanonKink& record = canon.kinks.emplace_back();
  record.threshold = offset == 0 ? 0 : unit.sign * round_down(offset) / length;
  record.strength = unit.output.stableNorm() * length;
  for (const Bend& bend : kink.bends) {
    record.units.push_back(bend.unit);
  }
}

/// Each of these two adds the slopes of `units` to `skip`, and returns a bound on the Frobenius
/// norm of the error. `rows` holds the rows of `units`.
double add_slopes_exactly(const Network& network, const CanonPlan& plan,
                          const std::vector<Index>& units, const Matrix& rows, Matrix& skip) {
  const Matrix columns = rows.transpose();
  Rounder rounder;
  std::vector<Rational> factors(units.size());
  for (Index output = 0; output < skip.rows(); ++output) {
    for (size_t i = 0; i < units.size(); ++i) {
      factors[i] = plan.slopes[units[i]] * Rational(network.output_weight(output, units[i]));
    }
    const std::vector<Rational> sums = exact_product(columns, factors);
    for (Index k = 0; k < skip.cols(); ++k) {
      skip(output, k) = rounder(sums[k] + Rational(skip(output, k)));
    }
  }
  return rounder.error();
}

double add_slopes_in_float64(const Network& network, const CanonPlan& plan,
                             const std::vector<Index>& units, const Matrix& rows, Matrix& skip) {
  Matrix factors(rows.rows(), skip.rows());
  double mass = norm_above(skip.data(), skip.size());
  for (Index i = 0; i < rows.rows(); ++i) {
    factors.row(i) = Rounder()(plan.slopes[units[i]]) * network.output_weight.col(units[i]);
    mass += norm_above(&factors(i, 0), factors.cols()) * norm_above(&rows(i, 0), rows.cols());
  }
  multiply(skip, transposed(factors), rows, 1, 1);
  return chain_error(rows.rows() + 3) * mass;
}

void write_skip(const Network& network, const KinkForm& form, const CanonPlan& plan,
                RoundedCanon& canon) {
  std::vector<Index> units;
  for (Index unit = 0; unit < network.width(); ++unit) {
    if (plan.slopes[unit] != 0) {
      units.push_back(unit);
    }
  }
  Matrix skip = Matrix::Zero(network.outputs(), std::ssize(form.free_inputs));
  if (network.skip.size() > 0) {
    skip = network.skip(Eigen::all, form.free_inputs);
  }
  if (!units.empty()) {
    const Matrix rows = form.rows(network)(units, Eigen::all);
    const bool small = static_cast<double>(rows.size()) * static_cast<double>(skip.rows()) <=
                       kMostExactSkipProducts;
    const auto add_slopes = small ? add_slopes_exactly : add_slopes_in_float64;
    canon.change.add(norm_extent(form.domain), add_slopes(network, plan, units, rows, skip));
  }
  if ((skip.array() != 0).any()) {
    canon.network.skip = Matrix::Zero(network.outputs(), network.inputs());
    canon.network.skip(Eigen::all, form.free_inputs) = skip;
  }
}

void write_bias(const Network& network, const Domain& domain, const KinkForm& form,
                const CanonPlan& plan, RoundedCanon& canon) {
  const std::vector<Rational> sums = exact_product(network.output_weight, plan.offsets);
  Vector fixed = Vector::Zero(network.inputs());
  if (form.restricted_weight) {
    fixed = domain.lower();
    std::ranges::for_each(form.free_inputs, [&](Index k) { fixed[k] = 0; });
  }
  Rounder rounder;
  canon.network.output_bias.resize(network.outputs());
  for (Index output = 0; output < network.outputs(); ++output) {
    Rational sum = sums[output] + Rational(network.output_bias[output]);
    if (network.skip.size() > 0) {
      sum += exact_dot(&network.skip(output, 0), fixed.data(), network.inputs());
    }
    canon.network.output_bias[output] = rounder(sum);
  }
  canon.change.add({rounder.error(), 0});
}

}  // namespace

RoundedCanon rounded_canon(const Network& network, const Domain& domain, RunMonitor& monitor) {
  Question question;
  question.domain = domain;
  const KinkForm form = kink_form(network, question);
  const CanonPlan plan = plan_canon(network, form, monitor);

  RoundedCanon canon;
  const Index width = std::ssize(plan.kinks);
  canon.network.hidden_weight.resize(width, network.inputs());
  canon.network.hidden_bias.resize(width);
  canon.network.output_weight.resize(network.outputs(), width);
  for (const PlannedKink& kink : plan.kinks) {
    throw_if_stopped(monitor);
    write_kink(network, domain, form, kink, canon);
  }
  write_skip(network, form, plan, canon);
  write_bias(network, domain, form, plan, canon);
  canon.fates = plan.fates;
  require_in_range(std::isfinite(canon.change.size()) && canon.network.skip.allFinite());
  return canon;
}

}  // namespace kinkbound::proof
