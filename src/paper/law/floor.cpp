#include "kinkbound/floor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "base/arithmetic_mode.hpp"
#include "paper/law/deep_floor.hpp"
#include "paper/law/floor_request.hpp"
#include "paper/law/kink_floor.hpp"
#include "paper/law/pair_floor.hpp"
#include "paper/law/paper_rates.hpp"
#include "paper/law/projection_floor.hpp"

namespace kinkbound {
namespace law {
namespace {

struct OutputClaim {
  ScalarLaw law;
  double mse;
};

struct OutputClaims {
  std::vector<OutputClaim> claims;
  /// Whether every claim's error is known to be met, and not just one of them.
  bool all_met;
};

// Among outputs with one noise level, the one with the least error decides. An average error only
// tells that some output is as far below its noise level as the average is.
OutputClaims output_claims(const LawSetting& setting) {
  const auto outputs = static_cast<double>(setting.outputs);
  const ScalarLaw shared{.n = static_cast<double>(setting.samples),
                         .d = static_cast<double>(setting.dim),
                         .inputs = setting.inputs,
                         .concentration = setting.concentration,
                         .noise = setting.noise,
                         .delta = setting.delta / outputs};
  const std::vector<double>& errors = setting.output_mse;
  const std::vector<double>& noises = setting.output_noise;
  if (noises.empty()) {
    return {{{shared, errors.empty() ? setting.mse : std::ranges::min(errors)}}, true};
  }
  const double mean_noise = std::accumulate(noises.begin(), noises.end(), 0.0) / outputs;
  const double slack = mean_noise * (1 - 1e-15 * outputs) - setting.mse;
  std::map<double, double, std::greater<>> least_errors;
  for (size_t j = 0; j < noises.size(); ++j) {
    const double mse = errors.empty() ? noises[j] - slack : errors[j];
    if (mse >= 0) {
      double& least = least_errors.try_emplace(noises[j], mse).first->second;
      least = std::min(least, mse);
    }
  }
  OutputClaims result{{}, !errors.empty()};
  for (const auto& [noise, mse] : least_errors) {
    result.claims.push_back({shared, mse});
    result.claims.back().law.noise = noise;
  }
  return result;
}

double next_grid_error(double mse) {
  const double step = std::round(mse * kErrorGridSteps);
  return mse >= 1 ? mse : (step / kErrorGridSteps >= mse ? step : step + 1) / kErrorGridSteps;
}

std::optional<FailedHypothesis> failed_data_hypothesis(const ScalarLaw& law, double mse) {
  if (law.n < 2) {
    return {{"samples", "the law needs at least 2 samples"}};
  }
  if (law.inputs == InputLaw::sphere && law.d < 3) {
    return {{"dimension", fmt::format("on the sphere the law needs at least 3 dimensions, not {}: "
                                      "below that, large kinks can cancel",
                                      law.d)}};
  }
  if (const double escape = escape_probability(law); escape >= law.delta) {
    return {{"localisation",
             fmt::format("all inputs must lie in the ball of radius 2, but in {} dimensions {:.3g} "
                         "are expected outside it, which is not below the failure probability "
                         "{:.3g}",
                         law.d, escape, law.delta)}};
  }
  if (mse >= law.variance()) {
    return {{"below_noise", fmt::format("the error {:.6g} is not below the noise level {:.6g}", mse,
                                        law.variance())}};
  }
  return std::nullopt;
}

std::optional<FailedHypothesis> failed_projection_hypothesis(const ScalarLaw& law, double mse,
                                                             double units) {
  const auto needs = [](const char* name, const std::string& what) {
    return FailedHypothesis{name, "for a smooth activation the law needs " + what};
  };
  if (law.inputs != InputLaw::sphere) {
    return needs("sphere_inputs", "inputs on the sphere");
  }
  if (law.noise) {
    return needs("sign_labels", "labels that are fair signs");
  }
  if (mse > 0) {
    return needs("exact_fit", fmt::format("an exact fit, not an error of {:.6g}", mse));
  }
  if (units + 1 >= law.d) {
    return needs("small_width",
                 fmt::format("at most {} units in {} dimensions, not {}", law.d - 2, law.d, units));
  }
  return std::nullopt;
}

// This claim's share of the failure probability. The shares of all claims add up to at most 1.
double claim_weight(const FloorOptions& options, double size) {
  if (options.measured) {
    return 1 / ((size + 1) * (size + 2) * kErrorGridSteps);
  }
  return 1 / static_cast<double>(options.max_width.value_or(1));
}

FloorResult with_floor(FloorResult result, ScalarFloor best) {
  result.fit_possible = std::isfinite(best.floor);
  if (result.fit_possible) {
    result.floor = best.floor;
  }
  result.proof = std::move(best.proof);
  return result;
}

/// `mse` is the claim's error, rounded up if it is measured.
FloorResult deep_output_floor(const FloorOptions& options, const OutputClaim& claim, double mse,
                              FloorRange range) {
  FloorResult result;
  for (const HiddenLayer& layer : options.hidden) {
    result.failed_hypothesis = failed_activation_hypothesis(layer.activation);
    if (result.failed_hypothesis) {
      result.any_function = any_function_floor(options.setting);
      return result;
    }
  }
  ScalarFloor best = deep_floor(options, claim.law, mse, range);
  best.keep_larger(pair_floor(claim.law, claim.mse));
  return with_floor(std::move(result), std::move(best));
}

std::optional<std::int64_t> unit_count(const FloorOptions& options) {
  return options.width ? std::optional(*options.width * options.positions) : std::nullopt;
}

std::optional<std::int64_t> kink_count(const FloorOptions& options) {
  const std::optional<std::int64_t> units = unit_count(options);
  if (units && options.activation.is_piecewise_linear()) {
    return *units * kinks_per_unit(options.activation);
  }
  return options.kinks;
}

FloorResult shallow_output_floor(const FloorOptions& options, const OutputClaim& claim, double mse,
                                 FloorRange range) {
  const ScalarLaw& law = claim.law;
  FloorResult result;
  result.kinks = kink_count(options);
  const auto units = static_cast<double>(unit_count(options).value_or(0));
  const auto no_projection = failed_projection_hypothesis(law, claim.mse, units);
  // The projection test has good events of its own, so claims that hold together cannot mix it
  // with the others.
  const bool alone = !options.measured && !options.max_width;
  if (!result.kinks && no_projection) {
    result.failed_hypothesis = no_projection;
    result.any_function = alone ? any_function_floor(options.setting) : std::nullopt;
    return result;
  }

  ScalarFloor best;
  if (result.kinks) {
    const auto kinks = static_cast<double>(*result.kinks);
    best = kink_floor(FloorClaim(law, mse, std::log(claim_weight(options, kinks))), kinks, range);
  }
  if (alone || result.kinks) {
    best.keep_larger(pair_floor(law, claim.mse));
  }
  if (options.width && !no_projection && (alone || !result.kinks) && std::isfinite(best.floor)) {
    best.keep_larger(ProjectionFloor(law, units + 1, claim_weight(options, units)).search());
  }
  result.rates = paper_rates(law, claim.mse, result.kinks, unit_count(options));
  return with_floor(std::move(result), std::move(best));
}

FloorResult output_floor(const FloorOptions& options, const OutputClaim& claim, FloorRange range) {
  const double mse = options.measured ? next_grid_error(claim.mse) : claim.mse;
  FloorResult failure;
  failure.kinks = kink_count(options);
  failure.failed_hypothesis = failed_data_hypothesis(claim.law, mse);
  if (failure.failed_hypothesis) {
    return failure;
  }
  return options.hidden.empty() ? shallow_output_floor(options, claim, mse, range)
                                : deep_output_floor(options, claim, mse, range);
}

double floor_strength(const FloorResult& result) {
  return result.fit_possible ? result.floor.value_or(-1) : HUGE_VAL;
}

}  // namespace

std::optional<double> any_function_floor(const LawSetting& setting) {
  if (!setting.output_noise.empty()) {
    return std::nullopt;
  }
  const OutputClaim claim = output_claims(setting).claims.front();
  const double floor = pair_floor(claim.law, claim.mse).floor;
  return floor > 0 ? std::optional(floor) : std::nullopt;
}

FloorResult floor_within(const FloorOptions& options, FloorRange range) {
  require_default_arithmetic();
  validate_request(options);
  const OutputClaims outputs = output_claims(options.setting);
  std::vector<FloorResult> results;
  results.reserve(outputs.claims.size());
  for (const OutputClaim& claim : outputs.claims) {
    results.push_back(output_floor(options, claim, range));
  }
  return outputs.all_met ? std::ranges::max(results, {}, floor_strength)
                         : std::ranges::min(results, {}, floor_strength);
}

}  // namespace law

FloorResult law_floor(const FloorOptions& options) { return law::floor_within(options, {}); }

}  // namespace kinkbound
