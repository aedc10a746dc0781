// What the labels ask of the network's outputs.
#pragma once

#include <functional>

#include "kinkbound/audit.hpp"
#include "model/squared_error.hpp"

namespace kinkbound::auditing {

struct Targets {
  /// The value that each output should have on each row.
  Matrix values;
  /// As in ClassifierAudit. Both are empty for regression.
  std::vector<std::string> classes{};
  std::vector<Index> row_classes{};
};

/// `outputs` gives the network's `count` outputs on the rows. It is called only if they matter.
bool is_classification(const Dataset& data, Index count, const std::function<Matrix()>& outputs,
                       const AuditOptions& options);

/// Decides the task, and adds to `assumptions` what the user did not state. Throws InputError.
Targets read_targets(const Dataset& data, const Matrix& outputs, const AuditOptions& options,
                     std::vector<std::string>& assumptions);

}  // namespace kinkbound::auditing
