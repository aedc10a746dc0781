// The reports of `audit`.
#pragma once

#include <string>

#include "kinkbound/audit.hpp"
#include "kinkbound/io.hpp"
#include "report/html.hpp"

namespace kinkbound::report {

/// What was audited. The files are named as the user gave them.
struct AuditSources {
  std::string model_file;
  const GraphModel& model;
  std::string data_file;
  const Dataset& data;
};

std::string audit_text(const AuditSources& sources, const AuditResult& result);
std::string audit_json(const AuditSources& sources, const AuditResult& result);
/// The content for `html_page` or `html_fragment`.
Html audit_html(const AuditSources& sources, const AuditResult& result);

}  // namespace kinkbound::report
