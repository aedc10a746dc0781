#include "report/gains.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "report/bounds.hpp"
#include "report/certify.hpp"
#include "report/heat_map.hpp"
#include "report/text.hpp"
#include "report/value_words.hpp"

namespace kinkbound::report {
namespace {

using value_words::entry_title;
using value_words::matrix_json;

constexpr size_t kMostTableInputs = 64;
constexpr size_t kMostMapInputs = 256;
constexpr size_t kMostShownOutputs = 32;
constexpr size_t kOutputsInABlock = 3;
constexpr int kGainDigits = 4;
constexpr const char* kGainMarks = "+ never falls as the input rises, - never rises, 0 is constant";
constexpr const char* kWideMark =
    "a range with ? is not within the gap, so the truth may be far inside it";

bool is_wide(const GainsResult* search, Index i, Index j) {
  return search != nullptr && search->open > 0 && search->wide(i, j);
}

/// 1 if the output never falls, -1 if it never rises, and 0 if that is not proved or both are.
int monotone_sign(const Gains& gains, Index i, Index j) {
  return (gains.least(i, j) >= 0 ? 1 : 0) - (gains.most(i, j) <= 0 ? 1 : 0);
}

const char* gain_mark(const Gains& gains, Index i, Index j) {
  if (const int sign = monotone_sign(gains, i, j); sign != 0) {
    return sign > 0 ? "+" : "-";
  }
  return gains.least(i, j) == 0 ? "0" : "";
}

std::string gain_range(const Gains& gains, const GainsResult* search, Index i, Index j) {
  return fmt::format("[{}, {}]{}", decimal_down(gains.least(i, j), kGainDigits),
                     decimal_up(gains.most(i, j), kGainDigits), is_wide(search, i, j) ? "?" : "");
}

/// The outputs and inputs that were asked for, or if they are many, those with the largest gains.
struct ShownGains {
  ShownGains(const Gains& gains, size_t most_inputs) : inputs(gains.question.inputs) {
    const auto all = [](Index count) {
      std::vector<Index> indices(count);
      std::iota(indices.begin(), indices.end(), 0);
      return indices;
    };
    const std::optional<Index>& output = gains.question.output;
    outputs = output ? std::vector{*output} : all(gains.least.rows());
    inputs = inputs.empty() ? all(gains.least.cols()) : inputs;
    for (const Index i : outputs) {
      for (const Index j : inputs) {
        monotone += *gain_mark(gains, i, j) != '\0' ? 1 : 0;
      }
    }
    asked = std::ssize(outputs) * std::ssize(inputs);
    const Matrix sizes = gains.most.cwiseMax(-gains.least);
    keep_largest(outputs, kMostShownOutputs, sizes.rowwise().maxCoeff());
    keep_largest(inputs, most_inputs, sizes(outputs, Eigen::all).colwise().maxCoeff());
  }

  static void keep_largest(std::vector<Index>& indices, size_t most, const Vector& sizes) {
    std::ranges::stable_sort(indices, std::greater(), [&](Index k) { return sizes[k]; });
    indices.resize(std::min(indices.size(), most));
    std::ranges::sort(indices);
  }

  /// Empty if all are shown.
  [[nodiscard]] std::string omission() const {
    return std::ssize(outputs) * std::ssize(inputs) == asked
               ? ""
               : fmt::format("only the {} and {} with the largest gains: the JSON has all",
                             counted(std::ssize(outputs), "output"),
                             counted(std::ssize(inputs), "input"));
  }

  std::vector<Index> outputs;
  std::vector<Index> inputs;
  Index asked = 0;
  Index monotone = 0;
};

std::string gains_subject(const Gains& gains) {
  const Question& question = gains.question;
  return fmt::format("The slope of each output in each input, on {}{}",
                     question.domain.describe(gains.least.cols()), scales_text(question));
}

std::string gains_outcome(const ShownGains& shown, const GainsResult* search) {
  const std::string monotone = fmt::format("{} of {} proved monotone", shown.monotone, shown.asked);
  if (search == nullptr) {
    return "all ranges proved, certificate accepted; " + monotone;
  }
  return fmt::format("all ranges proved, {} of {} within the gap, {:.2f} s; {}",
                     shown.asked - search->open, shown.asked, search->seconds, monotone);
}

std::string gains_block(const GraphModel& model, const Gains& gains, const GainsResult* search,
                        std::span<const Index> outputs, const std::vector<Index>& inputs) {
  size_t width = 11;
  for (const Index j : inputs) {
    width = std::max(width, entry_name(model.input_names, j).size());
  }
  const auto line = [&](const std::string& label, const auto& cell) {
    std::string text = fmt::format("  {:<{}} ", label, width);
    for (const Index i : outputs) {
      text += fmt::format("{:<27} ", cell(i));
    }
    return text.substr(0, text.find_last_not_of(' ') + 1) + '\n';
  };
  std::string text =
      '\n' + line("", [&](Index i) { return "  " + entry_title("output", model.output_names, i); });
  for (const Index j : inputs) {
    text += line(entry_title("input", model.input_names, j), [&](Index i) {
      return fmt::format("{:1} {}", gain_mark(gains, i, j), gain_range(gains, search, i, j));
    });
  }
  return text;
}

Html gains_map(const GraphModel& model, const Gains& gains, const GainsResult* search) {
  const ShownGains shown(gains, kMostMapInputs);
  std::vector<std::string> rows;
  std::vector<std::string> columns;
  for (const Index j : shown.inputs) {
    columns.push_back(entry_name(model.input_names, j));
  }
  std::vector<HeatCell> cells;
  for (const Index i : shown.outputs) {
    rows.push_back(entry_title("output", model.output_names, i));
    for (const Index j : shown.inputs) {
      cells.push_back(
          {gains.least(i, j), gains.most(i, j), gain_mark(gains, i, j),
           fmt::format("{}, {}: {}", rows.back(), entry_title("input", model.input_names, j),
                       gain_range(gains, search, i, j)),
           is_wide(search, i, j)});
    }
  }
  const std::string omission = shown.omission();
  return heat_map(
      fmt::format("A cell's left half shows the least slope, and its right half the greatest. "
                  "Proved monotone: {}.{}{}",
                  kGainMarks,
                  search != nullptr && search->open > 0
                      ? " A hatched cell is not within the gap: its colours show a loose bound, "
                        "and not how steep the network is."
                      : "",
                  omission.empty() ? "" : " Shown are " + omission + "."),
      "input", rows, columns, cells);
}

}  // namespace

std::string gains_text(std::string_view file, const GraphModel& model, const Gains& gains,
                       const GainsResult* search, const std::optional<Gate>& gate) {
  const ShownGains shown(gains, kMostTableInputs);
  std::string text = fmt::format("{}\n{}\n  {}\n", headline(file, model), gains_subject(gains),
                                 gains_outcome(shown, search));
  for (size_t first = 0; first < shown.outputs.size(); first += kOutputsInABlock) {
    const size_t count = std::min(kOutputsInABlock, shown.outputs.size() - first);
    text += gains_block(model, gains, search, std::span(shown.outputs).subspan(first, count),
                        shown.inputs);
  }
  text +=
      '\n' + value_words::gate_line("every gain", gate, model) + labelled_line("Marks", kGainMarks);
  if (search != nullptr && search->open > 0) {
    text += labelled_line("", kWideMark);
  }
  if (const std::string omission = shown.omission(); !omission.empty()) {
    text += labelled_line("Shown", omission);
  }
  return text + (search != nullptr ? stopped_line(search->status) : "") + assumption_lines(model);
}

std::string gains_json(std::string_view file, const GraphModel& model, const Gains& gains,
                       const GainsResult* search, const std::optional<Gate>& gate) {
  Json fields = {{"status", search != nullptr ? status_name(search->status) : "accepted"}};
  fields.update(model_fields(file, model));
  fields.update(question_fields(gains.question));
  fields.erase("norm");
  fields["least"] = matrix_json(gains.least);
  fields["most"] = matrix_json(gains.most);
  for (Index i = 0; i < gains.least.rows(); ++i) {
    Json& signs = fields["monotone"][i];
    for (Index j = 0; j < gains.least.cols(); ++j) {
      signs.push_back(monotone_sign(gains, i, j));
    }
  }
  for (Index i = 0; i < gains.least.rows() && search != nullptr; ++i) {
    Json& wide = fields["wide"][i];
    for (Index j = 0; j < gains.least.cols(); ++j) {
      wide.push_back(is_wide(search, i, j));
    }
  }
  value_words::add_gate(fields, gate);
  if (search != nullptr) {
    fields["open"] = search->open;
    fields["seconds"] = search->seconds;
  }
  return json_text(fields);
}

Html gains_html(std::string_view file, const GraphModel& model, const Gains& gains,
                const GainsResult* search, const std::optional<Gate>& gate) {
  const ShownGains shown(gains, kMostTableInputs);
  std::vector<TableColumn> columns{{"Input"}};
  for (const Index i : shown.outputs) {
    columns.push_back({entry_title("Output", model.output_names, i), true});
  }
  std::vector<std::vector<Html>> rows;
  for (const Index j : shown.inputs) {
    std::vector<Html>& row = rows.emplace_back(1, entry_name(model.input_names, j));
    for (const Index i : shown.outputs) {
      const std::string mark = gain_mark(gains, i, j);
      row.push_back((mark.empty() ? Html() : badge(mark, Tone::good) + " ") +
                    gain_range(gains, search, i, j));
    }
  }
  Html page = value_words::headline_paragraph(file, model) +
              callout(paragraph(gains_subject(gains) + ": " + gains_outcome(shown, search) + ".") +
                      value_words::gate_paragraph("every gain", gate, model)) +
              gains_map(model, gains, search) + table(columns, rows);
  if (search != nullptr && search->open > 0) {
    page += footnote(fmt::format("In the table, {}.", kWideMark));
  }
  if (const std::string omission = shown.omission(); !omission.empty()) {
    page += footnote("The table has " + omission + ".");
  }
  return page + value_words::assumptions_section(model);
}

}  // namespace kinkbound::report
