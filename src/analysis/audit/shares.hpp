// An audit whose radii are shared among processes.
#pragma once

#include <span>

#include "kinkbound/audit.hpp"

namespace kinkbound::auditing {

/// Searches the radii of the rows whose numbers leave the remainder `part`, and returns what
/// `joined_audit` needs of them.
std::string audit_findings(const Graph& graph, const Dataset& data, const AuditOptions& options,
                           Index part, Index parts);

/// `findings` are those of each part in turn, and are trusted. With none, this is `audit`.
AuditResult joined_audit(const Graph& graph, const Dataset& data, const AuditOptions& options,
                         std::span<const std::string> findings);

}  // namespace kinkbound::auditing
