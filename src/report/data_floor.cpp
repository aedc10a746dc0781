#include "report/data_floor.hpp"

#include <fmt/core.h>

#include <cmath>

#include "formats/containers/file.hpp"
#include "report/bounds.hpp"
#include "report/json.hpp"
#include "report/text.hpp"

namespace kinkbound::report {
namespace {

std::string data_floor_labels(const Dataset& data) {
  constexpr size_t kMostNames = 4;
  std::string text = counted(data.labels.cols(), "label");
  if (!data.label_names.empty() && data.label_names.size() <= kMostNames) {
    text = data.label_names.size() == 1 ? "label" : "labels";
    for (const std::string& name : data.label_names) {
      text += ' ' + in_quotes(name);
    }
  }
  return data.classes.empty() ? text
                              : fmt::format("{} as {} one-hot classes", text, data.classes.size());
}

std::string data_floor_headline(std::string_view file, const Dataset& data) {
  return fmt::format("{}   {}, {}, {}\n", printable(file), counted(data.size(), "row"),
                     counted(data.inputs.cols(), "input"), data_floor_labels(data)) +
         sentence_lines("Assumed", data.assumptions);
}

std::string forcing_pair_table(const DataFloor& result) {
  if (result.pairs.empty()) {
    return "";
  }
  std::string text =
      fmt::format("\nForced by {} of rows, counted from 0", counted(result.pair_count, "pair"));
  if (std::ssize(result.pairs) < result.pair_count) {
    text += fmt::format("; the {} that weigh most", result.pairs.size());
  }
  text +=
      fmt::format("\n  {:<16}{:>14}{:>14}{:>9}\n", "rows", "inputs apart", "labels apart", "share");
  for (const ForcingPair& pair : result.pairs) {
    text += fmt::format("  {:<16}{:>14.5g}{:>14.5g}{:>8.3g}%\n",
                        fmt::format("{}, {}", pair.first, pair.second), pair.input_distance,
                        pair.label_distance, 100 * pair.share);
  }
  return text;
}

std::string data_floor_tightness(const DataFloor& result) {
  if (!result.fit_constant) {
    return "no fit was found to compare it with";
  }
  if (*result.fit_constant == 0) {
    return "a constant function fits this well";
  }
  const std::optional<double> gap = relative_gap(result.floor, *result.fit_constant);
  if (gap && *gap < 1e-9) {
    return "a fit reaches it (estimate)";
  }
  return fmt::format("a fit reaches {:.6g}, {} (estimate)", *result.fit_constant,
                     gap_text(result.floor, *result.fit_constant));
}

// Squares and distances of finite data can overflow.
void set_if_finite(Json& fields, const char* name, std::optional<double> value) {
  if (value && std::isfinite(*value)) {
    fields[name] = *value;
  }
}

}  // namespace

std::string data_floor_text(std::string_view file, const Dataset& data,
                            const DataFloorOptions& options, const DataFloor& result) {
  std::string text = data_floor_headline(file, data);
  if (!result.fit_possible) {
    return text +
           fmt::format(
               "\nNo function has MSE <= {} on these rows     proved\n"
               "  Equal inputs have different labels, so the least MSE is {}\n",
               options.mse, decimal_up(result.least_mse)) +
           forcing_pair_table(result);
  }
  text += fmt::format(
      "\nLipschitz constant (L2) of any function with MSE <= {} on these rows\n"
      "  L >= {}     proved, {:.2f} s\n\n",
      options.mse, decimal_down(result.floor), result.seconds);
  text += labelled_line("Tightness", data_floor_tightness(result));
  text += labelled_line(
      "Labels", fmt::format("variance {:.6g}", result.label_variance) +
                    (result.least_mse > 0
                         ? fmt::format(", of which {:.6g} among equal inputs", result.least_mse)
                         : ""));
  if (result.cut_short) {
    text +=
        labelled_line("Stopped", result.seconds >= options.time_limit
                                     ? "at the time limit: raise `time_limit` for a higher floor"
                                     : "by an interrupt: the floor is still valid");
  }
  return text + forcing_pair_table(result);
}

std::string data_floor_json(std::string_view file, const Dataset& data,
                            const DataFloorOptions& options, const DataFloor& result) {
  Json fields = {{"file", file},
                 {"samples", data.size()},
                 {"dim", data.inputs.cols()},
                 {"assumptions", data.assumptions},
                 {"mse", options.mse},
                 {"fit_possible", result.fit_possible}};
  if (!data.label_names.empty()) {
    fields["label_names"] = data.label_names;
  }
  fields["data_floor"] = result.fit_possible ? Json(result.floor) : Json();
  set_if_finite(fields, "fit_constant", result.fit_constant);
  set_if_finite(fields, "least_mse", result.least_mse);
  set_if_finite(fields, "label_variance", result.label_variance);
  fields["pair_count"] = result.pair_count;
  fields["pairs"] = Json::array();
  for (const ForcingPair& pair : result.pairs) {
    Json entry = {{"rows", {pair.first, pair.second}}, {"share", pair.share}};
    set_if_finite(entry, "input_distance", pair.input_distance);
    set_if_finite(entry, "label_distance", pair.label_distance);
    fields["pairs"].push_back(std::move(entry));
  }
  fields["cut_short"] = result.cut_short;
  fields["seconds"] = result.seconds;
  return json_text(fields);
}

}  // namespace kinkbound::report
