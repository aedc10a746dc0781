// The two floors at the network's own error, with rounding paid for.
#pragma once

#include "analysis/audit/hypotheses.hpp"
#include "analysis/audit/subject.hpp"

namespace kinkbound::auditing {

/// The floor for any function on the rows, within `seconds`.
RowsFloor rows_floor(const Subject& subject, const Domain& domain, double seconds);

/// Fills in `hypotheses` and `law` from the rest of `result`.
void apply_law(const Subject& subject, const InputCheck& inputs, AuditResult& result);

}  // namespace kinkbound::auditing
