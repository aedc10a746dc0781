#include "report/sweep.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "report/json.hpp"
#include "report/sweep_summary.hpp"
#include "report/text.hpp"
#include "study/sweep/lines.hpp"

namespace kinkbound::report {
namespace {

template <typename Cells>
std::string shape_line(const Cells& cells) {
  constexpr std::array<int, kShapeHeadings.size() - 1> kWidths{7, 6, 7, 8, 8, 10, 11, 6};
  std::string line;
  for (size_t k = 0; k < kWidths.size(); ++k) {
    line += fmt::format(" {:>{}}", cells[k], kWidths[k]);
  }
  return fmt::format("{}  {}\n", line, cells.back());
}

Json group_json(const SweepGroup& group) {
  Json fields = {{"dim", group.dim}, {"mse", group.mse}, {"usable", group.usable}};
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
  for (const SweepGroup& group : result.groups) {
    text += fmt::format("\n{}\n{}", group_title(group), shape_line(kShapeHeadings));
    for (const SweepShape& shape : sweep_shapes(result, group)) {
      text += shape_line(shape_cells(shape));
    }
    text += sentence_lines("Exponent", exponent_sentences(result, group));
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
  }
  return json_text(
      {{"file", file},
       {"spec", sweeping::spec_fields(result.spec)},
       {"cells", result.cells},
       {"finished", result.records.size()},
       {"missed", std::ranges::count(result.records, false, &SweepRecord::target_met)},
       {"under_floor", std::ranges::count(result.records, true, &SweepRecord::under_floor)},
       {"groups", groups},
       {"records", records}});
}

// Every value is a number or one plain word, so nothing needs quotes.
std::string sweep_csv(const SweepResult& result) {
  const Json columns = sweeping::record_fields({.law_floor = 0, .failed_hypothesis = "any"});
  std::string text;
  for (const auto& column : columns.items()) {
    text += column.key() + ',';
  }
  text.back() = '\n';
  for (const SweepRecord& record : result.records) {
    const Json fields = sweeping::record_fields(record);
    for (const auto& column : columns.items()) {
      const Json value = fields.value(column.key(), Json(""));
      text += (value.is_string() ? value.get<std::string>() : value.dump()) + ',';
    }
    text.back() = '\n';
  }
  return text;
}

}  // namespace kinkbound::report
