// What the audit's text, JSON and HTML all say. Nothing here is escaped yet.
#pragma once

#include <string>
#include <vector>

#include "report/audit.hpp"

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

/// The rate, the law's floor and the data floor. With no hypotheses to judge, only the last.
std::vector<KindOfNumber> kinds_of_number(const AuditResult& result);

const char* state_words(Hypothesis::State state);

struct CertifiedRows {
  double radius;
  /// How many rows have a radius beyond it.
  Index rows;
};

/// At a few round radii. Empty if no row has a radius.
std::vector<CertifiedRows> certified_rows(const ClassifierAudit& classifier);
/// "L2, on R^64".
std::string radii_question(const ClassifierAudit& classifier, Index inputs);
/// Rounded down: "99.9%".
std::string percent_down(Index part, Index whole);

/// Whole sentences.
std::vector<std::string> verdict(const AuditResult& result);
/// Of the model's reader, the data's reader and the audit.
std::vector<std::string> all_assumptions(const AuditSources& sources, const AuditResult& result);

}  // namespace kinkbound::report::audit_words
