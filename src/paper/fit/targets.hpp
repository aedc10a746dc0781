#pragma once

#include "kinkbound/fit.hpp"

namespace kinkbound::fitting {

/// What the labels ask of the outputs.
struct Targets {
  Matrix values;
  /// Empty for regression.
  std::vector<std::string> classes{};
  std::vector<std::string> assumptions{};
};

Targets targets_of(const Dataset& data, std::optional<LearningTask> task);

/// `data` with the labels that `targets_of` asks for, as `data_floor` takes them. Without a task,
/// words stay as they are, so that two of them remain one-hot.
Dataset with_task(Dataset data, std::optional<LearningTask> task);

/// The rows whose own class is strictly ahead.
Index count_correct(const Matrix& outputs, const Matrix& class_targets);

}  // namespace kinkbound::fitting
