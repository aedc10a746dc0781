// The reports of `audit`.
#pragma once

#include <span>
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

struct AuditedModel {
  AuditSources sources;
  AuditResult result;
};

/// For one or more audits on the same data, whose classifiers have the same grid of radii.
std::string comparison_text(std::span<const AuditedModel> audits);
std::string comparison_json(std::span<const AuditedModel> audits);
Html comparison_html(std::span<const AuditedModel> audits);

}  // namespace kinkbound::report
