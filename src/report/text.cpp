#include "report/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "lower/head.hpp"
#include "model/graph.hpp"

namespace kinkbound::report {
namespace {

std::string outputs_text(const Question& question, const std::vector<std::string>& names) {
  if (question.margin) {
    return "output " +
           entry_names(names, {question.margin->first, question.margin->second}, " minus output ");
  }
  return question.output ? "output " + entry_name(names, *question.output) : "all outputs";
}

constexpr Index kMostListed = 12;

std::string units_text(const char* side, const Vector& scales) {
  if (scales.size() > kMostListed) {
    return fmt::format(", {} in units of {} to {}", side, scales.minCoeff(), scales.maxCoeff());
  }
  return scales.size() == 0 ? ""
                            : fmt::format(", {} in units of ({})", side, fmt::join(scales, ", "));
}

std::string shown_activation(const std::string& name) { return name == "relu" ? "ReLU" : name; }

void join_name(std::string& shared, const std::string& name) {
  shared = shared.empty() || shared == name ? name : "mixed";
}

// "48 ReLU -> 5 x 24 tanh -> ", or only the totals if that would be long.
std::string hidden_layers_text(const Graph& graph) {
  constexpr int kMostRuns = 6;
  const std::vector<UnitLevel> levels = unit_levels(graph);
  std::string text;
  int runs = 0;
  for (auto first = levels.begin(); first != levels.end(); ++runs) {
    auto end = std::find_if(first, levels.end(), [&](const UnitLevel& level) {
      return level.width != first->width || level.activation != first->activation;
    });
    end = end - first > 2 ? end : first + 1;
    text += fmt::format("{}{} {} -> ", end - first > 1 ? fmt::format("{} x ", end - first) : "",
                        first->width, shown_activation(first->activation));
    first = end;
  }
  return runs <= kMostRuns ? text
                           : fmt::format("{} {} units in {} layers -> ", graph.units(),
                                         shown_activation(activation_name(graph)), levels.size());
}

std::string rule_name(const NodeRule& rule) {
  return rule.visit([](Affine) { return std::string("identity"); },
                    [](const Units& units) {
                      const std::vector<Activation>& all = units.activations;
                      return std::equal(all.begin() + 1, all.end(), all.begin()) ? all[0].name()
                                                                                 : "mixed";
                    },
                    [](const Coupling& coupling) {
                      const std::string title = coupling.title();
                      return title.substr(title.find(' ') + 1);
                    });
}

}  // namespace

std::string labelled_line(std::string_view label, std::string_view text) {
  return fmt::format("{:<9} {}\n", label, printable(text));
}

std::string headline(std::string_view file, const GraphModel& model) {
  const Graph& graph = model.graph;
  const bool skips = graph.two_layer() != nullptr && graph.two_layer()->skip.size() > 0;
  std::string text =
      fmt::format("{}   {} -> {}{}{}\n", printable(file), graph.inputs(), hidden_layers_text(graph),
                  graph.outputs(), skips ? ", with a skip term" : "");
  if (!model.head.steps.empty()) {
    text.insert(text.size() - 1,
                fmt::format(", {} the final {}", model.head.kept ? "with" : "before",
                            printable(io::head_name(model.head))));
  }
  if (const State& state = model.state; state.size > 0) {
    text.insert(text.size() - 1,
                state.steps == 0 ? ", one step in any state"
                                 : ", " + counted(state.steps, "step") + " from a state of zeros");
  }
  if (!model.measured_in.empty()) {
    text.insert(text.size() - 1, fmt::format(", in {} units", model.measured_in));
  }
  return text;
}

std::string assumption_lines(const GraphModel& model) {
  std::vector<std::string> unstated;
  for (const Guess& guess : model.guesses) {
    if (io::is_open(guess)) {
      unstated.push_back(
          fmt::format("{}, which the options do not state: {}", guess.subject, guess.remedy));
    }
  }
  return sentence_lines("Reading", unstated) + sentence_lines("Assumed", model.assumptions);
}

std::string guesses_text(const std::vector<Guess>& guesses) {
  std::string text;
  for (const Guess& guess : guesses) {
    text += (text.empty() ? ", given " : "; and ") + guess.subject;
  }
  return text;
}

std::vector<UnitLevel> unit_levels(const Graph& graph) {
  std::vector<UnitLevel> levels;
  std::vector<size_t> depths;
  for (const GraphNode& node : graph.nodes()) {
    size_t depth = 0;
    for (const GraphTerm& term : node.terms) {
      depth = std::max(depth, depths[term.source]);
    }
    if (node.has_units()) {
      levels.resize(std::max(levels.size(), depth + 1));
      levels[depth].width += node.size();
      join_name(levels[depth++].activation, rule_name(node.rule));
    }
    depths.push_back(depth);
  }
  return levels;
}

std::string activation_name(const Graph& graph) {
  std::string name;
  for (const UnitLevel& level : unit_levels(graph)) {
    join_name(name, level.activation);
  }
  return name.empty() ? "identity" : name;
}

std::string entry_name(const std::vector<std::string>& names, Index k) {
  return k < std::ssize(names) ? printable(names[k]) : std::to_string(k);
}

std::string entry_names(const std::vector<std::string>& names, const std::vector<Index>& entries,
                        std::string_view separator) {
  std::vector<std::string> texts;
  texts.reserve(entries.size());
  for (const Index k : entries) {
    texts.push_back(entry_name(names, k));
  }
  return fmt::format("{}", fmt::join(texts, separator));
}

std::string measure_text(const Question& question, const GraphModel& model) {
  const Index count = std::ssize(question.inputs);
  std::string inputs = count == 0 ? "" : ", in " + counted(count, "input");
  if (count > 0 && count <= kMostListed) {
    inputs = fmt::format(", in input{} {}", count == 1 ? "" : "s",
                         entry_names(model.input_names, question.inputs, ","));
  }
  return fmt::format(
      "L{}{}, {}{}", norm_name(question.norm),
      question.output_norm ? fmt::format(" to L{}", norm_name(*question.output_norm)) : "",
      outputs_text(question, model.output_names), inputs);
}

std::string scales_text(const Question& question) {
  return units_text("inputs", question.input_scale) + units_text("outputs", question.output_scale);
}

std::string question_text(const Question& question, const GraphModel& model) {
  const bool sphere = question.domain.kind() == Domain::Kind::sphere;
  return fmt::format("{}, on {}{}{}", measure_text(question, model),
                     question.domain.describe(model.graph.inputs()),
                     sphere ? fmt::format(", {} metric", metric_name(question.metric)) : "",
                     scales_text(question));
}

const char* norm_name(Norm norm) {
  if (norm == Norm::l2) {
    return "2";
  }
  return norm == Norm::linf ? "inf" : "1";
}

const char* metric_name(Metric metric) { return metric == Metric::chord ? "chord" : "geodesic"; }

std::string counted(Index count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string wrapped_after(const std::string& lead, const std::string& text) {
  constexpr std::size_t kColumns = 96;
  std::string lines;
  std::string line = lead;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (line.size() > lead.size() && line.size() + word.size() >= kColumns) {
      lines += line + "\n";
      line.assign(lead.size(), ' ');
    }
    line += (line.size() > lead.size() ? " " : "") + word;
  }
  return lines + line + "\n";
}

std::string sentence_lines(std::string_view label, const std::vector<std::string>& sentences) {
  std::string text;
  for (const std::string& sentence : sentences) {
    text += labelled_line(text.empty() ? label : "", sentence);
  }
  return text;
}

}  // namespace kinkbound::report
