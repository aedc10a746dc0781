#pragma once

#include "kinkbound/audit.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound::auditing {

/// A classifier is audited by its logits, but a regression's error is that of the whole model. So
/// this puts back a head that was dropped without being asked for, and then fixes `options.task`.
void restore_regression_head(GraphModel& model, const Dataset& data, AuditOptions& options);

}  // namespace kinkbound::auditing
