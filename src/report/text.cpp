#include "report/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

namespace kinkbound::report {
namespace {

std::string outputs_text(const Question& question) {
  if (question.margin) {
    return fmt::format("output {} minus output {}", question.margin->first,
                       question.margin->second);
  }
  return question.output ? fmt::format("output {}", *question.output) : "all outputs";
}

}  // namespace

std::string labelled_line(std::string_view label, std::string_view text) {
  return fmt::format("{:<9} {}\n", label, printable(text));
}

std::string headline(std::string_view file, const Network& network) {
  const std::string activation = activation_name(network);
  return fmt::format("{}   {} -> {} {} -> {}{}\n", printable(file), network.inputs(),
                     network.width(), activation == "relu" ? "ReLU" : activation, network.outputs(),
                     network.skip.size() > 0 ? ", with a skip term" : "");
}

std::string assumption_lines(const Model& model) {
  return sentence_lines("Assumed", model.assumptions);
}

std::string question_text(const Question& question, Index inputs) {
  const bool sphere = question.domain.kind() == Domain::Kind::sphere;
  return fmt::format("L{}, {}, on {}{}", norm_name(question.norm), outputs_text(question),
                     question.domain.describe(inputs),
                     sphere ? fmt::format(", {} metric", metric_name(question.metric)) : "");
}

const char* norm_name(Norm norm) {
  if (norm == Norm::l2) {
    return "2";
  }
  return norm == Norm::linf ? "inf" : "1";
}

const char* metric_name(Metric metric) { return metric == Metric::chord ? "chord" : "geodesic"; }

std::string activation_name(const Network& network) {
  const std::vector<Activation>& all = network.activations;
  const bool shared = !all.empty() && std::equal(all.begin() + 1, all.end(), all.begin());
  return shared ? all.front().name() : "mixed";
}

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
