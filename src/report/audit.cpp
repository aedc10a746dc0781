#include "report/audit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "report/audit_words.hpp"
#include "report/bounds.hpp"
#include "report/floor.hpp"
#include "report/json.hpp"
#include "report/text.hpp"

namespace kinkbound::report {
namespace {

std::string certified_accuracy_lines(const ClassifierAudit& classifier, const GraphModel& model) {
  constexpr std::size_t kRadiiPerLine = 8;
  const std::vector<audit_words::CertifiedRows> table = audit_words::certified_rows(classifier);
  const Index rows = std::ssize(classifier.radii);
  std::string text;
  for (std::size_t first = 0; first < table.size(); first += kRadiiPerLine) {
    std::array<std::string, 3> lines{"  radius            ", "  proved            ",
                                     "  survive an attack "};
    for (std::size_t k = first; k < std::min(first + kRadiiPerLine, table.size()); ++k) {
      const std::string radius = fmt::format("{:>8}", table[k].radius);
      lines[0] += ' ' + radius;
      lines[1] +=
          fmt::format(" {:>{}}", audit_words::percent_down(table[k].proved, rows), radius.size());
      lines[2] +=
          fmt::format(" {:>{}}", audit_words::percent_down(table[k].unbroken, rows), radius.size());
    }
    text += fmt::format("{}{}\n{}\n{}\n", first > 0 ? "\n" : "", lines[0], lines[1], lines[2]);
  }
  return text.empty() ? ""
                      : fmt::format("\nCertified accuracy ({})\n{}",
                                    audit_words::radii_question(classifier, model), text);
}

std::string audit_table_line(const std::string& name, const std::string& value,
                             const std::string& remark) {
  return wrapped_after(fmt::format("  {:<13} {:<14} ", name, value), remark);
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
  for (const auto& [radius, proved, unbroken] : audit_words::certified_rows(classifier)) {
    table.push_back(
        {{"radius", radius}, {"accuracy", share(proved)}, {"under_attack", share(unbroken)}});
  }
  Json attacks = Json::array();
  for (const double distance : classifier.attack_distances) {
    attacks.push_back(std::isfinite(distance) ? Json(distance) : Json());
  }
  Question question = audit_words::question_on(classifier.domain, classifier.norm);
  question.input_scale = classifier.input_scale;
  question.inputs = classifier.inputs;
  Json fields = question_fields(question);
  fields["classes"] = classifier.classes;
  fields["accuracy"] = share(classifier.correct);
  fields["certified_accuracy"] = table;
  fields["radii"] = classifier.radii;
  fields["attack_distances"] = attacks;
  fields["not_attacked"] = classifier.not_attacked;
  fields["row_classes"] = classifier.row_classes;
  for (const Index rows : classifier.first_pass_rows) {
    fields["first_pass"]["accuracy"].push_back(share(rows));
    fields["first_pass"]["seconds"] = classifier.first_pass_seconds;
  }
  fields["cut_short"] = classifier.cut_short;
  if (classifier.randomised) {
    fields["error_probability"] = Bracket::kErrorProbability;
  }
  return fields;
}

Json hypotheses_json(const std::vector<Hypothesis>& hypotheses) {
  Json fields = Json::object();
  for (const Hypothesis& hypothesis : hypotheses) {
    std::string state = audit_words::state_words(hypothesis.state);
    std::ranges::replace(state, ' ', '_');
    state = hypothesis.state == Hypothesis::State::violated ? "violated" : state;
    fields[hypothesis.name] = {{"state", state}, {"evidence", hypothesis.evidence}};
  }
  return fields;
}

Json audit_fields(const AuditSources& sources, const AuditResult& result) {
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
    fields["law"].update(law_layer_fields(result.law->options));
    fields["law"]["comparable"] = result.law->comparable;
  }
  fields["data_floor"] = rows_floor_fields(result.data_floor);
  if (result.classifier) {
    fields["classifier"] = classifier_fields(*result.classifier);
  }
  fields["verdict"] = audit_words::verdict(result, sources.model);
  fields["interrupted"] = result.interrupted;
  fields["seconds"] = result.seconds;
  return fields;
}

}  // namespace

std::string audit_text(const AuditSources& sources, const AuditResult& result) {
  const Bracket& bracket = result.constant.bracket;
  std::string text = headline(sources.model_file, sources.model);
  text += printable(sources.data_file + "   " + audit_words::data_summary(sources.data)) + "\n\n";
  text += fmt::format(
      "Fit\n  {}\n\nLipschitz constant ({})\n  {}     {}\n", audit_words::fit_summary(result),
      question_text(audit_words::question_on(result.domain), sources.model),
      interval_text(bracket.lower(), bracket.upper()), audit_words::bracket_remark(result));
  if (result.classifier) {
    text += certified_accuracy_lines(*result.classifier, sources.model);
  }
  text += "\nVerdict\n";
  for (const std::string& sentence : audit_words::verdict(result, sources.model)) {
    text += wrapped_after("  ", sentence);
  }
  text += audit_words::assumed_lines(audit_words::all_assumptions(sources, result));
  text += "\nHow steep a fit must be\n";
  for (const auto& [name, value, meaning] : audit_words::kinds_of_number(result)) {
    text += audit_table_line(name, value, meaning);
  }
  text += "\nHypotheses of the law\n";
  for (const auto& [name, state, evidence] : result.hypotheses) {
    text += audit_table_line(name, audit_words::state_words(state), evidence);
  }
  if (const Network* network = sources.model.graph.two_layer()) {
    text += "\nKinks\n" + wrapped_after("  ", audit_words::kinks_summary(*network, result));
  }
  return text;
}

std::string audit_json(const AuditSources& sources, const AuditResult& result) {
  return json_text(audit_fields(sources, result));
}

std::string comparison_json(std::span<const AuditedModel> audits) {
  Json all = Json::array();
  for (const auto& [sources, result] : audits) {
    all.push_back(audit_fields(sources, result));
  }
  return json_text({{"audits", all}});
}

}  // namespace kinkbound::report
