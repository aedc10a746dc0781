#include "report/sweep.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "paper/sweep/records.hpp"
#include "report/json.hpp"
#include "report/sweep_summary.hpp"
#include "report/text.hpp"

namespace kinkbound::report {
namespace {

std::string shape_lines(const std::vector<SweepShape>& shapes) {
  const std::vector<std::vector<std::string>> rows = shape_rows(shapes);
  std::vector<size_t> widths(rows[0].size() - 1);
  for (const std::vector<std::string>& row : rows) {
    for (size_t k = 0; k < widths.size(); ++k) {
      widths[k] = std::max(widths[k], row[k].size());
    }
  }
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    for (size_t k = 0; k < widths.size(); ++k) {
      text += fmt::format("  {:>{}}", row[k], widths[k]);
    }
    text += fmt::format("  {}\n", row.back());
  }
  return text;
}

Json group_json(const SweepGroup& group) {
  Json fields = {{"dim", group.dim},
                 {"mse", group.mse},
                 {"activation", group.activation.name()},
                 {"usable", group.usable},
                 {"widths_above_dim", group.widths_above_dim}};
  const auto add = [&](const char* key, const std::optional<SweepExponent>& exponent) {
    if (exponent) {
      fields[key] = {{"mean", exponent->mean}, {"seeds", exponent->seeds}};
      if (exponent->spread) {
        fields[key]["spread"] = *exponent->spread;
      }
    }
  };
  add("exponent", group.exponent);
  add("samples_exponent", group.samples_exponent);
  add("width_exponent", group.width_exponent);
  return fields;
}

}  // namespace

std::string sweep_text(std::string_view file, const SweepResult& result) {
  std::string text = fmt::format("{}   {}\n", printable(file), sweep_status(result));
  for (const SweepPanel& panel : sweep_panels(result)) {
    text += fmt::format("\n{}\n{}", panel.title, shape_lines(panel.shapes));
    for (const SweepGroup& group : panel.groups) {
      text += sentence_lines("Exponent", exponent_sentences(result, group));
    }
  }
  text += '\n' + sentence_lines("Notes", sweep_notes(result));
  const std::vector<std::string> flagged = under_floor_sentences(result);
  if (flagged.empty()) {
    text += labelled_line("Floors", "No cell has a proved upper bound under a floor.");
  }
  for (const std::string& sentence : flagged) {
    text += fmt::format("UNDER A FLOOR   {}\n", sentence);
  }
  if (std::ssize(result.records) < result.cells) {
    text += labelled_line("Resume", "Run the same command again for the other cells.");
  }
  return text;
}

std::string sweep_json(std::string_view file, const SweepResult& result) {
  Json groups = Json::array();
  for (const SweepGroup& group : result.groups) {
    groups.push_back(group_json(group));
  }
  Json records = Json::array();
  for (const SweepRecord& record : result.records) {
    records.push_back(sweeping::record_fields(record));
    if (!record.network.empty()) {
      records.back()["network"] = record.network;
    }
  }
  return json_text(
      {{"file", file},
       {"spec", sweeping::spec_fields(result.spec)},
       {"cells", result.cells},
       {"finished", result.records.size()},
       {"missed", std::ranges::count(result.records, false, &SweepRecord::target_met)},
       {"under_floor", std::ranges::count(result.records, true, &SweepRecord::under_floor)},
       {"assumptions", result.assumptions},
       {"groups", groups},
       {"records", records}});
}

// Every value is a number, a plain word, a file name of ours or an activation, which may have
// commas but no quotes.
std::string sweep_csv(const SweepResult& result) {
  SweepRecord full;
  full.law_floor = full.form_limit = full.matching_upper = 0;
  full.failed_hypothesis = full.law_test = "any";
  full.cell.settings.table = SweepTable();
  Json columns = sweeping::record_fields(full);
  columns["network"] = "";
  std::string text;
  for (const auto& column : columns.items()) {
    text += column.key() + ',';
  }
  text.back() = '\n';
  for (const SweepRecord& record : result.records) {
    Json fields = sweeping::record_fields(record);
    fields["network"] = std::filesystem::path(record.network).filename().string();
    for (const auto& column : columns.items()) {
      const Json value = fields.value(column.key(), Json(""));
      const bool plain = value.is_string() && value.dump().find(',') == std::string::npos;
      text += (plain ? value.get<std::string>() : value.dump()) + ',';
    }
    text.back() = '\n';
  }
  return text;
}

}  // namespace kinkbound::report
