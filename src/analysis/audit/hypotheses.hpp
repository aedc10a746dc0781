// Statistical checks of the law's hypotheses. Each rejects true data about once in 10,000 or less.
#pragma once

#include "kinkbound/audit.hpp"

namespace kinkbound::auditing {

struct InputCheck {
  Hypothesis hypothesis;
  /// The law with which the inputs are consistent.
  std::optional<InputLaw> law{};
};

InputCheck check_inputs(const Matrix& inputs);
Hypothesis check_independence(const Matrix& inputs);
Hypothesis check_labels(const Matrix& targets);

/// Whether the law is to take these labels for fair coins.
bool taken_for_coins(const Matrix& targets, std::optional<double> noise);
/// `isotropic`: the inputs have passed `check_inputs`.
Hypothesis check_noise(const Matrix& inputs, bool isotropic, const Matrix& targets,
                       std::optional<double> noise);
/// `level` is the noise level, if known.
Hypothesis check_error(double mse, double label_variance, std::optional<double> level);
Hypothesis check_activation(const Network& network);
/// For a deep network, with the result of `dense_chain`.
Hypothesis check_layers(const std::optional<std::vector<HiddenLayer>>& chain);

}  // namespace kinkbound::auditing
