#include "model/ridge/ridge_form.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "base/interrupt.hpp"
#include "base/parallel.hpp"
#include "base/require.hpp"
#include "model/question.hpp"
#include "model/ridge/kink_form.hpp"

namespace kinkbound {
namespace {

constexpr long kNoExponent = std::numeric_limits<int>::min();

/// values * 2^exponent, with no entry of `values` above 1 in size.
struct ScaledVector {
  Vector values;
  long exponent = kNoExponent;
};

/// A ridge before the form's common scale is known.
struct Draft {
  Index unit;
  int row_exponent;
  ScaledVector output;
  Ridge ridge;
};

ScaledVector rounded_vector(const ExactVector& exact) {
  ScaledVector vector{Vector(std::ssize(exact))};
  for (const Rational& entry : exact) {
    if (entry != 0) {
      const auto bits = [](const mpz_class& integer) {
        return static_cast<long>(mpz_sizeinbase(integer.get_mpz_t(), 2));
      };
      vector.exponent =
          std::max(vector.exponent, bits(entry.get_num()) - bits(entry.get_den()) + 1);
    }
  }
  for (Index i = 0; i < vector.values.size(); ++i) {
    vector.values[i] = exact[i] == 0 ? 0 : round_down(scaled(exact[i], -vector.exponent));
  }
  return vector;
}

// One multiplication is exact unless the product underflows; the power itself must not overflow.
template <typename Dense>
void shift_exponents(Dense&& values, long exponent) {
  constexpr long kStep = 1000;
  exponent = std::max(exponent, -3 * kStep);
  while (exponent != 0) {
    const long step = std::clamp(exponent, -kStep, kStep);
    values *= std::ldexp(1.0, static_cast<int>(step));
    exponent -= step;
  }
}

ScaledVector stored_vector(Vector values) {
  const double largest = values.cwiseAbs().maxCoeff();
  if (largest == 0) {
    return {std::move(values)};
  }
  const long exponent = std::ilogb(largest) + 1;
  shift_exponents(values, -exponent);
  return {std::move(values), exponent};
}

/// The jumps of one direction that are multiples of one output vector.
struct Profile {
  Rational first_slope;
  std::vector<std::pair<Rational, Rational>> jumps;
};

std::map<ExactVector, Profile> profiles_by_output(const Direction& direction) {
  std::map<ExactVector, Profile> profiles;
  const auto place = [&](ExactVector vector) -> std::pair<Profile&, Rational> {
    const Rational factor = *std::ranges::find_if(vector, [](const Rational& v) { return v != 0; });
    for (Rational& entry : vector) {
      entry /= factor;
    }
    return {profiles[std::move(vector)], factor};
  };
  if (!is_zero(direction.first_slope)) {
    const auto [profile, factor] = place(direction.first_slope);
    profile.first_slope = factor;
  }
  for (const Kink& kink : direction.kinks) {
    const auto [profile, factor] = place(kink.jump);
    profile.jumps.emplace_back(kink.threshold, factor);
  }
  return profiles;
}

int row_exponent(const Matrix& rows, Index unit) {
  return std::ilogb(rows.row(unit).cwiseAbs().maxCoeff());
}

void draft_kinked(const Network& network, const Matrix& rows, const Direction& direction,
                  std::vector<Draft>& drafts) {
  const Index unit = direction.units[0];
  const int exponent = row_exponent(rows, unit);
  for (const auto& [output, profile] : profiles_by_output(direction)) {
    Draft draft{unit,
                exponent,
                direction.factored ? stored_vector(network.output_weight.col(unit))
                                   : rounded_vector(output),
                {}};
    ExactVector slopes{profile.first_slope};
    for (const auto& [threshold, jump] : profile.jumps) {
      draft.ridge.thresholds.emplace_back(scaled(threshold, -exponent));
      slopes.emplace_back(Rational(slopes.back() + jump));
    }
    const ScaledVector rounded = rounded_vector(slopes);
    draft.ridge.slopes.assign(rounded.values.begin(), rounded.values.end());
    draft.output.exponent += rounded.exponent + exponent;
    drafts.push_back(std::move(draft));
  }
}

Draft draft_smooth(const Network& network, const KinkForm& kinks, const SmoothTerm& term) {
  const Index unit = term.units[0];
  const int exponent = row_exponent(kinks.rows(network), unit);
  Draft draft{unit,
              exponent,
              term.output.empty() ? stored_vector(network.output_weight.col(unit))
                                  : rounded_vector(term.output),
              {}};
  draft.output.exponent += exponent;
  draft.ridge.smooth = network.activation(unit);
  draft.ridge.gain = std::ldexp(1.0, exponent);
  draft.ridge.bias = Rounded(kinks.biases[unit]);
  return draft;
}

/// The skip term of the chosen outputs and free inputs, row after row.
ScaledVector draft_skip(const Network& network, const Question& question,
                        const std::vector<Index>& free_inputs) {
  if (network.skip.size() == 0) {
    return {};
  }
  if (chosen_outputs(network, question) > 1) {
    const Matrix skip = network.skip(Eigen::all, free_inputs);
    return stored_vector(Eigen::Map<const Vector>(skip.data(), skip.size()));
  }
  ExactVector row;
  for (const Index k : free_inputs) {
    row.push_back(chosen_entry(network.skip, question, 0, k));
  }
  return rounded_vector(row);
}

void copy_scaled_row(const Matrix& rows, const Draft& draft, Index ridge, Matrix& scaled_rows) {
  const Index unit = draft.unit;
  const int exponent = draft.row_exponent;
  auto row = scaled_rows.row(ridge);
  row = rows.row(unit);
  shift_exponents(row, -exponent);
  const bool underflow =
      exponent > 0 &&
      (row.array().abs() <= std::numeric_limits<double>::min() && rows.row(unit).array() != 0 &&
       row.array() * std::ldexp(1.0, exponent) != rows.row(unit).array())
          .any();
  require(!underflow, "the nonzero weights of hidden unit {} differ by a factor of over 1e307",
          unit);
}

}  // namespace

RidgeForm ridge_form(const Network& network, const Question& question) {
  const KinkForm kinks = kink_form(network, question);
  const Matrix& rows = kinks.rows(network);
  std::vector<Draft> drafts;
  for (const Direction& direction : kinks.directions) {
    interruption_point();
    draft_kinked(network, rows, direction, drafts);
  }
  for (const SmoothTerm& term : kinks.smooth_terms) {
    drafts.push_back(draft_smooth(network, kinks, term));
  }
  const ScaledVector skip = draft_skip(network, question, kinks.free_inputs);
  long exponent = skip.exponent;
  for (const Draft& draft : drafts) {
    exponent = std::max(exponent, draft.output.exponent);
  }

  RidgeForm form;
  form.free_inputs = kinks.free_inputs;
  form.domain = kinks.domain;
  form.exponent = exponent == kNoExponent ? 0 : static_cast<int>(exponent);
  form.kinks = kinks.smooth_terms.empty() ? std::optional(kinks.kink_count()) : std::nullopt;
  form.rows.resize(std::ssize(drafts), rows.cols());
  form.outputs.resize(std::ssize(drafts), chosen_outputs(network, question));
  form.ridges.resize(drafts.size());
  const auto finish = [&](Index begin, Index end) {
    for (Index j = begin; j < end; ++j) {
      copy_scaled_row(rows, drafts[j], j, form.rows);
      form.outputs.row(j) = drafts[j].output.values;
      shift_exponents(form.outputs.row(j), drafts[j].output.exponent - exponent);
      form.ridges[j] = std::move(drafts[j].ridge);
    }
  };
  parallel_ranges(form.size(), static_cast<double>(form.rows.size()), finish);
  form.sparse_rows = sparse_if_faster(form.rows);
  if (skip.exponent != kNoExponent) {
    form.skip = Eigen::Map<const Matrix>(skip.values.data(), form.output_count(), rows.cols());
    shift_exponents(form.skip, skip.exponent - exponent);
  }
  return form;
}

}  // namespace kinkbound
