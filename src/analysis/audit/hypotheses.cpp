#include "analysis/audit/hypotheses.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numbers>
#include <numeric>

#include "analysis/audit/labels.hpp"
#include "base/blas.hpp"
#include "paper/law/deep_floor.hpp"
#include "paper/law/floor_request.hpp"
#include "proof/rows/places.hpp"

namespace kinkbound::auditing {
namespace {

using State = Hypothesis::State;

/// ln(10,000): minus the logarithm of each test's level.
constexpr double kSurprise = 9.21;
constexpr Index kFewestRowsToTest = 20;
constexpr Index kMostRowsForIsotropy = 2000;

/// Laurent and Massart's bound, which holds for sub-Gaussian vectors too.
double chi_square_limit(double freedom) {
  return freedom + 2 * std::sqrt(freedom * kSurprise) + 2 * kSurprise;
}

/// Whether d |x|^2 looks chi-square: in its sum, and by the Kolmogorov distance from Wilson and
/// Hilferty's approximation, whose own error is under 0.06 / d.
bool has_gaussian_norms(std::vector<double> norms, double d) {
  std::ranges::sort(norms);
  const auto n = static_cast<double>(norms.size());
  const double spread = 2 / (9 * d);
  double sum = 0;
  double rank = 0.5;
  double distance = 0;
  for (const double norm : norms) {
    sum += d * norm * norm;
    const double z = (std::cbrt(norm * norm) - 1 + spread) / std::sqrt(spread);
    distance = std::max(distance, std::abs(std::erfc(-z / std::numbers::sqrt2) / 2 - rank++ / n));
  }
  return norms.front() > 0 && std::abs(sum - n * d) <= chi_square_limit(n * d) - n * d &&
         distance <= std::sqrt((kSurprise + std::numbers::ln2) / (2 * n)) + 0.06 / d;
}

/// Whether the sum of weight(row) * row is no longer than noise, for weights of size 1 and rows
/// that are sub-Gaussian with proxy 1 / d.
template <typename Weight>
bool sum_is_noise(const Matrix& inputs, const Weight& weight) {
  Vector sum = Vector::Zero(inputs.cols());
  for (Index row = 0; row < inputs.rows(); ++row) {
    sum += weight(row) * inputs.row(row).transpose();
  }
  const auto d = static_cast<double>(inputs.cols());
  return sum.squaredNorm() * d / static_cast<double>(inputs.rows()) <= chi_square_limit(d);
}

/// Under either law the rows' directions are uniform. Says how they are not, if so.
std::optional<std::string> direction_fault(const Matrix& inputs, const std::vector<double>& norms) {
  if (!sum_is_noise(inputs, [](Index /*row*/) { return 1.0; })) {
    return "their mean is too far from 0";
  }
  if (inputs.cols() == 1) {
    return std::nullopt;
  }
  Matrix directions(std::min(inputs.rows(), kMostRowsForIsotropy), inputs.cols());
  for (Index k = 0; k < directions.rows(); ++k) {
    const Index row = k * inputs.rows() / directions.rows();
    directions.row(k) = inputs.row(row) / norms[row];
  }
  const auto n = static_cast<double>(directions.rows());
  const auto d = static_cast<double>(directions.cols());
  // Bingham's test: the squared cosines between rows have mean 1 / d, and are uncorrelated.
  const Matrix gram = n < d ? product(directions, transposed(directions))
                            : product(transposed(directions), directions);
  const double pairs = n * (n - 1) / 2;
  const double excess = (gram.squaredNorm() - n) / 2 - pairs / d;
  const double z = excess / std::sqrt(pairs * 2 * (d - 1) / (d * d * (d + 2)));
  const double freedom = std::min(pairs, (d - 1) * (d + 2) / 2);
  if (freedom + z * std::sqrt(2 * freedom) > chi_square_limit(freedom)) {
    return "they are not isotropic";
  }
  // Corners of a cube and sparse rows are isotropic, but their fourth powers give them away.
  const double fourth = directions.array().square().square().sum() - n * 3 / (d + 2);
  const double variance = n * 24 * (d - 1) / ((d + 2) * (d + 2) * (d + 4) * (d + 6));
  if (fourth * fourth > 64 * variance) {
    return "their coordinates are too even or too sparse";
  }
  return std::nullopt;
}

bool all_signs(const Matrix& targets) { return (targets.array().abs() == 1).all(); }

Hypothesis check_coins(const Matrix& inputs, bool isotropic, const Matrix& signs) {
  const auto n = static_cast<double>(signs.rows());
  for (Index k = 0; k < signs.cols(); ++k) {
    const double sum = signs.col(k).sum();
    if (sum * sum > 2 * n * (kSurprise + std::numbers::ln2)) {
      return {"noise", State::violated,
              fmt::format("{:.3g}% of the signs are positive, so they are no fair coins (`noise`)",
                          50 * (1 + sum / n))};
    }
    if (isotropic && !sum_is_noise(inputs, [&](Index row) { return signs(row, k); })) {
      return {"noise", State::violated,
              "the signs follow a direction of the inputs, so they are no fair coins (`noise`)"};
    }
  }
  return {"noise", State::not_checkable,
          "the signs are balanced, and taken for fair coins (`noise`)"};
}

}  // namespace

InputCheck check_inputs(const Matrix& inputs) {
  std::vector<double> norms(inputs.rows());
  for (Index row = 0; row < inputs.rows(); ++row) {
    norms[row] = inputs.row(row).norm();
  }
  const bool sphere = proof::distance_from_sphere(inputs).has_value();
  if (!sphere && !has_gaussian_norms(norms, static_cast<double>(inputs.cols()))) {
    const auto [least, greatest] = std::ranges::minmax(norms);
    return {{"inputs", State::violated,
             fmt::format("norms from {:.3g} to {:.3g} suit neither the unit sphere nor N(0, I/d)",
                         least, greatest)}};
  }
  if (sphere && inputs.cols() == 2) {
    return {{"inputs", State::violated, "on the circle, where rigidity is false"}};
  }
  const InputLaw law = sphere ? InputLaw::sphere : InputLaw::gaussian;
  const char* name = sphere ? "the uniform sphere" : "N(0, I/d)";
  if (inputs.rows() < kFewestRowsToTest) {
    return {{"inputs", State::not_checkable,
             fmt::format("norms suit {}, but there are too few rows to test more", name)},
            law};
  }
  if (const std::optional<std::string> fault = direction_fault(inputs, norms)) {
    return {{"inputs", State::violated, fmt::format("norms suit {}, but {}", name, *fault)}};
  }
  return {{"inputs", State::consistent, fmt::format("norms, mean and isotropy suit {}", name)},
          law};
}

// The order of the rows is not tested: the floor holds for a sorted sample too.
Hypothesis check_independence(const Matrix& inputs) {
  const auto before = [&](Index a, Index b) {
    const double* first = inputs.row(a).data();
    const double* second = inputs.row(b).data();
    return std::lexicographical_compare(first, first + inputs.cols(), second,
                                        second + inputs.cols());
  };
  std::vector<Index> order(inputs.rows());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, before);
  const auto repeats = order.end() - std::unique(order.begin(), order.end(), std::not_fn(before));
  if (repeats > 0) {
    return {
        "independence", State::violated,
        fmt::format("inputs repeat in {} of the rows, which the law's draws never do", repeats)};
  }
  return {"independence", State::not_checkable, "no input repeats"};
}

Hypothesis check_labels(const Matrix& targets) {
  if (all_signs(targets)) {
    return {"labels", State::consistent, "all are -1 or 1"};
  }
  const bool bounded = targets.minCoeff() >= -1 && targets.maxCoeff() <= 1;
  return {"labels", bounded ? State::consistent : State::violated,
          fmt::format("from {:.4g} to {:.4g}, {} [-1, 1]", targets.minCoeff(), targets.maxCoeff(),
                      bounded ? "within" : "not within")};
}

bool taken_for_coins(const Matrix& targets, std::optional<double> noise) {
  return noise.value_or(1) == 1 && all_signs(targets);
}

Hypothesis check_noise(const Matrix& inputs, bool isotropic, const Matrix& targets,
                       std::optional<double> noise) {
  if (taken_for_coins(targets, noise)) {
    return check_coins(inputs, isotropic, targets);
  }
  if (!noise) {
    return {"noise", State::not_checkable, "no level is stated (`noise`)"};
  }
  // Hoeffding's bound for the sample variance of labels in [-1, 1], in the relative form.
  const auto n = static_cast<double>(targets.rows());
  const double least =
      (*noise - std::sqrt(4 * *noise * kSurprise / std::floor(n / 2))) * (n - 1) / n;
  for (Index k = 0; k < targets.cols(); ++k) {
    if (const double variance = mean_variance(targets.col(k)); variance < least) {
      return {
          "noise", State::violated,
          fmt::format("you state {}, but the labels' whole variance is {:.3g}", *noise, variance)};
    }
  }
  return {"noise", State::not_checkable, fmt::format("you state {}", *noise)};
}

Hypothesis check_error(double mse, double label_variance, std::optional<double> level) {
  if (level) {
    return {"error", mse < *level ? State::consistent : State::violated,
            fmt::format("MSE {:.4g} is {} the noise level {}", mse,
                        mse < *level ? "under" : "not under", *level)};
  }
  if (mse >= std::max(1.0, label_variance)) {
    return {"error", State::violated, fmt::format("MSE {:.4g} is not under any noise level", mse)};
  }
  return {"error", State::not_checkable, fmt::format("MSE {:.4g}, but no noise level", mse)};
}

Hypothesis check_activation(const Network& network) {
  for (const Activation& activation : network.activations) {
    if (!activation.is_piecewise_linear()) {
      return {"activation", State::violated, activation.name() + " is not piecewise linear"};
    }
  }
  return {"activation", State::consistent, "piecewise linear"};
}

Hypothesis check_layers(const std::optional<std::vector<HiddenLayer>>& chain) {
  if (!chain) {
    return {
        "layers", State::violated,
        "beyond two layers the law covers only a chain of dense ones, each with one activation"};
  }
  if (chain->size() > law::kMostHiddenLayers) {
    return {"layers", State::violated, fmt::format("over {} are hidden", law::kMostHiddenLayers)};
  }
  for (const HiddenLayer& layer : *chain) {
    if (const auto failed = law::failed_activation_hypothesis(layer.activation)) {
      return {"layers", State::violated, failed->reason};
    }
  }
  return {"layers", State::consistent, "a dense chain, whose activations have no slope above 1"};
}

}  // namespace kinkbound::auditing
