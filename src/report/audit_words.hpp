// What the audit's text, JSON and HTML all say. Nothing here is escaped yet.
#pragma once

#include <string>
#include <vector>

#include "report/audit.hpp"
#include "report/plot.hpp"

namespace kinkbound::report::audit_words {

/// About all outputs together.
inline Question question_on(const Domain& domain, Norm norm = Norm::l2) {
  return {domain, norm, Metric::chord, {}, {}};
}

/// "192 rows of 24 inputs, label y".
std::string data_summary(const Dataset& data);
std::string fit_summary(const AuditResult& result);
std::string kinks_summary(const Network& network, const AuditResult& result);
/// "proved, gap 0.1%", and why the gap is open.
std::string bracket_remark(const AuditResult& result);

struct KindOfNumber {
  std::string name;
  std::string value;
  std::string meaning;
};

/// The data floor, the law's floor and, for two layers, the rate.
std::vector<KindOfNumber> kinds_of_number(const AuditResult& result);

const char* state_words(Hypothesis::State state);

struct CertifiedRows {
  double radius;
  /// How many rows provably keep their class within it, and how many are proved or withstood the
  /// attack.
  Index proved;
  Index unbroken;
};

/// At the radii of the grid.
std::vector<CertifiedRows> certified_rows(const ClassifierAudit& classifier);
/// The same two in percent, at all radii, as steps. Thinning only lowers the first, and only raises
/// the second, which ends at `last`.
std::vector<PlotPoint> proved_curve(const ClassifierAudit& classifier);
std::vector<PlotPoint> unbroken_curve(const ClassifierAudit& classifier, double last);
/// "L2, on R^64".
std::string radii_question(const ClassifierAudit& classifier, const GraphModel& model);
/// Rounded down: "99.9%".
std::string percent_down(Index part, Index whole);

/// A sentence, if more time would have given more.
std::optional<std::string> time_remark(const AuditResult& result);
/// Whole sentences.
std::vector<std::string> verdict(const AuditResult& result, const GraphModel& model);
/// Of the model's reader, the data's reader and the audit.
std::vector<std::string> all_assumptions(const AuditSources& sources, const AuditResult& result);
/// A blank line and then those, wrapped and escaped for a terminal. Empty if there are none.
std::string assumed_lines(const std::vector<std::string>& assumptions);

}  // namespace kinkbound::report::audit_words
