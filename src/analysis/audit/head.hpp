#pragma once

#include "kinkbound/audit.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound::auditing {

/// A classifier is audited by its logits, and a regression with its head. Unless `head` has chosen,
/// this takes the head off a classifier, and fixes `options.task`.
void take_classifiers_logits(GraphModel& model, const Dataset& data, AuditOptions& options);

}  // namespace kinkbound::auditing
