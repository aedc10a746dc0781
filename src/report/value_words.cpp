#include "report/value_words.hpp"

#include <fmt/core.h>

#include <numeric>

#include "lower/head.hpp"
#include "lower/request.hpp"
#include "report/certify.hpp"
#include "report/plot.hpp"
#include "report/text.hpp"

namespace kinkbound::report::value_words {
namespace {

constexpr Index kMostPlottedRows = 400;

const char* gate_verdict(Verdict verdict) {
  constexpr std::array kNames{"proved", "refuted", "undecided"};
  return kNames[static_cast<size_t>(verdict)];
}

}  // namespace

std::string entry_title(const char* noun, const std::vector<std::string>& names, Index k) {
  return names.empty() ? fmt::format("{} {}", noun, k) : entry_name(names, k);
}

std::vector<std::string> output_titles(const GraphModel& model, const Question& question) {
  const auto title = [&](Index k) { return entry_title("output", model.output_names, k); };
  if (question.margin) {
    return {title(question.margin->first) + " - " + title(question.margin->second)};
  }
  std::vector<std::string> titles;
  for (Index k = 0; k < model.graph.outputs(); ++k) {
    if (question.output.value_or(k) == k) {
      titles.push_back(title(k));
    }
  }
  return titles;
}

std::string noise_text(const NoisyStates& around) {
  constexpr std::array kShapes{"an ellipsoid", "a box", "a ball of the 1-norm"};
  const Index fixed = (around.noise.array() == 0).count();
  return fmt::format("noise in {} around {}{}", kShapes[static_cast<size_t>(around.norm)],
                     counted(around.states.rows(), "state"),
                     fixed > 0 ? fmt::format(", with {} fixed", counted(fixed, "input")) : "");
}

std::string proof_text(const std::optional<SearchEnd>& search) {
  if (!search) {
    return "proved, certificate accepted";
  }
  return fmt::format(
      "proved, {}{}{:.2f} s", search->status == Status::closed ? "all within the gap, " : "",
      search->nodes > 1 ? fmt::format("{} nodes, ", search->nodes) : "", search->seconds);
}

std::string gate_text(const std::string& subject, const Gate& gate, const GraphModel& model) {
  const auto [least, most] = gate.limits;
  std::string text = fmt::format(
      "{} {} is {}", subject,
      std::isinf(least) ? fmt::format("<= {}", most) : fmt::format("within [{}, {}]", least, most),
      gate_verdict(gate.verdict));
  if (std::ranges::any_of(model.guesses, io::is_open)) {
    return text + ": the options do not state the reading that the certificate is about";
  }
  if (gate.verdict != Verdict::undecided && !model.head.steps.empty() && !model.head.kept) {
    text += " before the final " + io::head_name(model.head);
  }
  return printable(gate.verdict == Verdict::undecided ? text : text + guesses_text(model.guesses));
}

std::string gate_line(const std::string& subject, const std::optional<Gate>& gate,
                      const GraphModel& model) {
  return gate ? labelled_line("Claim", gate_text(subject, *gate, model)) : "";
}

Html gate_paragraph(const std::string& subject, const std::optional<Gate>& gate,
                    const GraphModel& model) {
  if (!gate) {
    return {};
  }
  constexpr std::array kTones{Tone::good, Tone::bad, Tone::neutral};
  return paragraph(badge(gate_verdict(gate->verdict), kTones[static_cast<size_t>(gate->verdict)]) +
                   (" Claim: " + gate_text(subject, *gate, model) + "."));
}

void add_gate(Json& fields, const std::optional<Gate>& gate) {
  if (gate && std::isinf(gate->limits.least)) {
    fields["at_most"] = {{"limit", gate->limits.most}, {"verdict", gate_verdict(gate->verdict)}};
  } else if (gate) {
    fields["within"] = {{"least", gate->limits.least},
                        {"most", gate->limits.most},
                        {"verdict", gate_verdict(gate->verdict)}};
  }
}

Json opening_fields(std::string_view file, const GraphModel& model,
                    const std::optional<SearchEnd>& search) {
  Json fields = {{"status", search ? status_name(search->status) : "accepted"}};
  fields.update(model_fields(file, model));
  return fields;
}

Json matrix_json(const Matrix& matrix) {
  Json rows = Json::array();
  for (Index i = 0; i < matrix.rows(); ++i) {
    rows.push_back(vector_json(matrix.row(i).transpose()));
  }
  return rows;
}

Json noise_fields(const NoisyStates& around) {
  return {{"noise", vector_json(around.noise)},
          {"noise_norm", norm_name(around.norm)},
          {"rows", around.states.rows()}};
}

std::string cells_text(const Cells& cells) {
  std::vector<size_t> widths(cells[0].size());
  for (const std::vector<std::string>& row : cells) {
    for (size_t k = 0; k < row.size(); ++k) {
      widths[k] = std::max(widths[k], row[k].size());
    }
  }
  std::string text;
  for (const std::vector<std::string>& row : cells) {
    text += fmt::format("  {:<{}}", row[0], widths[0]);
    for (size_t k = 1; k < row.size(); ++k) {
      text += fmt::format("   {:>{}}", row[k], widths[k]);
    }
    text += '\n';
  }
  return text;
}

Html cells_html(const Cells& cells) {
  std::vector<TableColumn> columns;
  for (const std::string& heading : cells[0]) {
    columns.push_back({heading, !columns.empty()});
  }
  std::vector<std::vector<Html>> rows;
  for (const std::vector<std::string>& row : std::span(cells).subspan(1)) {
    rows.emplace_back(row.begin(), row.end());
  }
  return table(columns, rows);
}

Html headline_paragraph(std::string_view file, const GraphModel& model) {
  std::string name = headline(std::string(file) + ":", model);
  name.pop_back();
  return paragraph(name);
}

Html assumptions_section(const GraphModel& model) {
  return model.assumptions.empty()
             ? Html()
             : section("Assumed",
                       bullet_list({model.assumptions.begin(), model.assumptions.end()}));
}

Html stopped_footnote(Status status) {
  const std::string line = stopped_line(status);
  return line.empty() ? Html() : footnote(line.substr(0, line.size() - 1) + ".");
}

Html rows_plot(const std::string& quantity, const Vector& lower, const Vector& upper) {
  const Index run = (upper.size() + kMostPlottedRows - 1) / kMostPlottedRows;
  const Mark mark = upper.size() < 40 ? Mark::line_and_points : Mark::line;
  std::vector<Series> series{{"proved at most", mark, {}}, {"attained", mark, {}}};
  for (Index first = 0; first < upper.size(); first += run) {
    const Index count = std::min(run, upper.size() - first);
    series[0].points.push_back(
        {static_cast<double>(first), upper.segment(first, count).maxCoeff()});
    series[1].points.push_back(
        {static_cast<double>(first), lower.segment(first, count).maxCoeff()});
  }
  return plot(
      fmt::format("The {} at each row lies between the two lines.{}", quantity,
                  run > 1 ? fmt::format(" Each point is the largest of {} rows.", run) : ""),
      {.title = "row", .whole = true}, {.title = quantity, .include = {0}}, series);
}

std::vector<Index> worst_rows(const Vector& upper, Index most) {
  std::vector<Index> rows(upper.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::stable_sort(rows, std::greater(), [&](Index row) { return upper[row]; });
  rows.resize(std::min(most, upper.size()));
  return rows;
}

}  // namespace kinkbound::report::value_words
