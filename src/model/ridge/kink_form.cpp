#include "model/ridge/kink_form.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "base/interrupt.hpp"
#include "model/question.hpp"
#include "model/ridge/parallel_rows.hpp"
#include "model/ridge/reach.hpp"

namespace kinkbound {
namespace {

void add_multiple(ExactVector& sum, const Rational& factor, const ExactVector& vector) {
  sum.resize(vector.size());
  for (size_t i = 0; i < vector.size(); ++i) {
    sum[i] += factor * vector[i];
  }
}

ExactVector output_weights(const Network& network, const Question& question, Index unit) {
  ExactVector weights(chosen_outputs(network, question));
  for (Index output = 0; output < std::ssize(weights); ++output) {
    weights[output] = chosen_entry(network.output_weight, question, output, unit);
  }
  return weights;
}

bool reaches_output(const Network& network, const Question& question, Index unit) {
  if (chosen_outputs(network, question) == 1) {
    return chosen_entry(network.output_weight, question, 0, unit) != 0;
  }
  return (network.output_weight.col(unit).array() != 0).any();
}

KinkForm without_fixed_inputs(const Network& network, const Domain& domain) {
  KinkForm form;
  form.domain = domain;
  form.biases.assign(network.hidden_bias.data(), network.hidden_bias.data() + network.width());
  Vector fixed_values = Vector::Zero(network.inputs());
  for (Index k = 0; k < network.inputs(); ++k) {
    if (domain.kind() == Domain::Kind::box && domain.lower()[k] == domain.upper()[k]) {
      fixed_values[k] = domain.lower()[k];
    } else {
      form.free_inputs.push_back(k);
    }
  }
  if (std::ssize(form.free_inputs) < network.inputs()) {
    form.domain = Domain::box(domain.lower()(form.free_inputs), domain.upper()(form.free_inputs));
    form.restricted_weight = network.hidden_weight(Eigen::all, form.free_inputs);
    for (Index unit = 0; unit < network.width(); ++unit) {
      form.biases[unit] +=
          exact_dot(&network.hidden_weight(unit, 0), fixed_values.data(), network.inputs());
    }
  }
  return form;
}

Direction merge_units(const Network& network, const Question& question, const KinkForm& form,
                      std::vector<Index> units) {
  const Matrix& rows = form.rows(network);
  const Index column = leading_column(rows, units[0]);
  Direction direction;
  direction.factored = units.size() == 1 && chosen_outputs(network, question) > 1;
  std::map<Rational, ExactVector> jumps;
  for (const Index unit : units) {
    interruption_point();
    const ExactVector output =
        direction.factored ? ExactVector{1} : output_weights(network, question, unit);
    const Rational gain = Rational(rows(unit, column)) / Rational(rows(units[0], column));
    const std::vector<double>& breakpoints = network.activation(unit).breakpoints();
    const std::vector<double>& slopes = network.activation(unit).slopes();
    add_multiple(direction.first_slope, gain * Rational(gain > 0 ? slopes.front() : slopes.back()),
                 output);
    for (size_t k = 0; k < breakpoints.size(); ++k) {
      add_multiple(jumps[(Rational(breakpoints[k]) - form.biases[unit]) / gain],
                   abs(gain) * (Rational(slopes[k + 1]) - Rational(slopes[k])), output);
    }
  }
  const Reach reach(form.domain, &rows(units[0], 0), rows.cols());
  for (auto& [threshold, jump] : jumps) {
    const Reach::Place place = reach.place(threshold);
    if (place == Reach::Place::below) {
      add_multiple(direction.first_slope, 1, jump);
    } else if (place == Reach::Place::inside && !is_zero(jump)) {
      direction.kinks.push_back({threshold, std::move(jump)});
    }
  }
  direction.units = std::move(units);
  return direction;
}

void merge_smooth_units(const Network& network, const Question& question,
                        const std::vector<Index>& parallel, KinkForm& form) {
  const Matrix& rows = form.rows(network);
  const Index column = leading_column(rows, parallel[0]);
  std::map<std::tuple<double, Rational, Activation::Kind, double>, SmoothTerm> terms;
  for (const Index unit : parallel) {
    interruption_point();
    const Activation& activation = network.activation(unit);
    SmoothTerm& term =
        terms[{rows(unit, column), form.biases[unit], activation.kind(), activation.parameter()}];
    term.units.push_back(unit);
    if (parallel.size() > 1 || chosen_outputs(network, question) == 1) {
      add_multiple(term.output, 1, output_weights(network, question, unit));
    }
  }
  for (auto& [key, term] : terms) {
    if (term.output.empty() || !is_zero(term.output)) {
      form.smooth_terms.push_back(std::move(term));
    }
  }
}

}  // namespace

bool is_zero(const ExactVector& vector) {
  return std::ranges::all_of(vector, [](const Rational& entry) { return entry == 0; });
}

Index KinkForm::kink_count() const {
  return std::accumulate(
      directions.begin(), directions.end(), Index{0},
      [](Index count, const Direction& direction) { return count + std::ssize(direction.kinks); });
}

KinkForm kink_form(const Network& network, const Question& question) {
  KinkForm form = without_fixed_inputs(network, question.domain);
  const Matrix& rows = form.rows(network);
  std::vector<Index> kinked;
  std::vector<Index> smooth;
  for (Index unit = 0; unit < network.width(); ++unit) {
    if (leading_column(rows, unit) < rows.cols() && reaches_output(network, question, unit)) {
      (network.activation(unit).is_piecewise_linear() ? kinked : smooth).push_back(unit);
    }
  }
  for (std::vector<Index>& units : parallel_rows(rows, kinked)) {
    form.directions.push_back(merge_units(network, question, form, std::move(units)));
  }
  for (const std::vector<Index>& units : parallel_rows(rows, smooth)) {
    merge_smooth_units(network, question, units, form);
  }
  return form;
}

}  // namespace kinkbound
