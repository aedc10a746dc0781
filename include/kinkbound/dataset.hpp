#pragma once

#include <string>
#include <vector>

#include "kinkbound/matrix.hpp"

namespace kinkbound {

enum class LearningTask { regression, classification };

/// Labelled points, one a row.
struct Dataset {
  Matrix inputs;
  /// One column for each label. Where labels are words: one column of indices into `classes`.
  Matrix labels;
  /// The distinct words among the labels, sorted. Empty if the labels are numbers.
  std::vector<std::string> classes{};
  /// From the table's header, or empty.
  std::vector<std::string> input_names{};
  std::vector<std::string> label_names{};
  /// What the reader had to assume or leave out, one sentence each.
  std::vector<std::string> assumptions{};

  [[nodiscard]] Index size() const { return inputs.rows(); }
};

/// Throws InputError for no rows, shapes that do not match, and NaN or infinite values.
void validate(const Dataset& data);

}  // namespace kinkbound
