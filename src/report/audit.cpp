#include "report/audit.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "report/audit_words.hpp"
#include "report/bounds.hpp"
#include "report/floor.hpp"
#include "report/json.hpp"
#include "report/text.hpp"

namespace kinkbound::report {
namespace {

std::string certified_accuracy_lines(const ClassifierAudit& classifier, Index inputs) {
  std::string radii;
  std::string shares;
  for (const auto& [radius, rows] : audit_words::certified_rows(classifier)) {
    radii += fmt::format(" {:>7}", radius);
    shares += fmt::format(" {:>7}", audit_words::percent_down(rows, std::ssize(classifier.radii)));
  }
  return radii.empty()
             ? ""
             : fmt::format("\nCertified accuracy ({})\n  radius  {}\n  proved  {}\n",
                           audit_words::radii_question(classifier, inputs), radii, shares);
}

Json rows_floor_fields(const RowsFloor& floor) {
  Json pairs = Json::array();
  for (const ForcingPair& pair : floor.result.pairs) {
    pairs.push_back({pair.first, pair.second});
  }
  Json fields = {{"floor", floor.result.floor},
                 {"rows", floor.rows},
                 {"pairs", pairs},
                 {"comparable", floor.comparable},
                 {"cut_short", floor.result.cut_short}};
  if (floor.margin) {
    fields["margin"] = *floor.margin;
  }
  return fields;
}

Json classifier_fields(const ClassifierAudit& classifier) {
  const auto share = [&](Index rows) {
    return static_cast<double>(rows) / static_cast<double>(classifier.radii.size());
  };
  Json table = Json::array();
  for (const auto& [radius, rows] : audit_words::certified_rows(classifier)) {
    table.push_back({{"radius", radius}, {"accuracy", share(rows)}});
  }
  Json fields = question_fields(audit_words::question_on(classifier.domain, classifier.norm));
  fields["classes"] = classifier.classes;
  fields["accuracy"] = share(classifier.correct);
  fields["certified_accuracy"] = table;
  fields["radii"] = classifier.radii;
  fields["cut_short"] = classifier.cut_short;
  return fields;
}

Json hypotheses_json(const std::vector<Hypothesis>& hypotheses) {
  Json fields = Json::object();
  for (const Hypothesis& hypothesis : hypotheses) {
    std::string state = audit_words::state_words(hypothesis.state);
    std::ranges::replace(state, ' ', '_');
    fields[hypothesis.name] = {{"state", state}, {"evidence", hypothesis.evidence}};
  }
  return fields;
}

}  // namespace

std::string audit_text(const AuditSources& sources, const AuditResult& result) {
  const Graph& graph = sources.model.graph;
  const Bracket& bracket = result.constant.bracket;
  std::string text = headline(sources.model_file, sources.model);
  text += printable(sources.data_file + "   " + audit_words::data_summary(sources.data)) + "\n\n";
  text += labelled_line("Fit", audit_words::fit_summary(result));
  if (graph.two_layer() != nullptr) {
    text += labelled_line("Kinks", audit_words::kinks_summary(*graph.two_layer(), result));
  }
  text += sentence_lines("Assumed", audit_words::all_assumptions(sources, result));
  text += fmt::format("\nLipschitz constant ({})\n  {}     {}\n\n{}\n",
                      question_text(audit_words::question_on(result.domain), graph.inputs()),
                      interval_text(bracket.lower(), bracket.upper()),
                      audit_words::bracket_remark(result),
                      result.hypotheses.empty() ? "Floor" : "Three kinds of number");
  for (const auto& [name, value, meaning] : audit_words::kinds_of_number(result)) {
    text += fmt::format("  {:<13} {:<14} {}\n", name, value, meaning);
  }
  text += result.hypotheses.empty() ? "" : "\nHypotheses of the law\n";
  for (const auto& [name, state, evidence] : result.hypotheses) {
    text += fmt::format("  {:<13} {:<14} {}\n", name, audit_words::state_words(state), evidence);
  }
  if (result.classifier) {
    text += certified_accuracy_lines(*result.classifier, graph.inputs());
  }
  text += "\nVerdict\n";
  for (const std::string& sentence : audit_words::verdict(result)) {
    text += wrapped_after("  ", sentence);
  }
  return text;
}

std::string audit_json(const AuditSources& sources, const AuditResult& result) {
  Json fields = model_fields(sources.model_file, sources.model);
  fields["assumptions"] = audit_words::all_assumptions(sources, result);
  if (result.constant.kinks) {
    fields["network"]["kinks"] = *result.constant.kinks;
  }
  fields["data"] = {{"file", sources.data_file}, {"rows", result.rows}};
  fields["task"] = result.classifier ? "classification" : "regression";
  fields["mse"] = result.mse;
  fields["label_variance"] = result.label_variance;
  fields.update(question_fields(audit_words::question_on(result.domain)));
  fields["lower"] = result.constant.bracket.lower();
  fields["upper"] = result.constant.bracket.upper();
  if (result.kinks && result.kinks->shares.size() == result.kinks->kinks.size()) {
    fields["rigidity_shares"] = result.kinks->shares;
  }
  if (result.rate) {
    fields["rate"] = *result.rate;
  }
  fields["hypotheses"] = hypotheses_json(result.hypotheses);
  if (result.law) {
    fields["law"] = floor_fields(result.law->result);
    fields["law"]["setting"] = law_setting_fields(result.law->options.setting);
    fields["law"]["comparable"] = result.law->comparable;
  }
  fields["data_floor"] = rows_floor_fields(result.data_floor);
  if (result.classifier) {
    fields["classifier"] = classifier_fields(*result.classifier);
  }
  fields["verdict"] = audit_words::verdict(result);
  fields["interrupted"] = result.interrupted;
  fields["seconds"] = result.seconds;
  return json_text(fields);
}

}  // namespace kinkbound::report
