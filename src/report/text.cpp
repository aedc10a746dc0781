#include "report/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

namespace kinkbound::report {
namespace {

bool is_harmless(char32_t code) {
  const auto within = [&](char32_t first, char32_t last) { return first <= code && code <= last; };
  const bool control = code < 0x20 || within(0x7f, 0x9f);
  const bool reorders = within(0x2028, 0x202e) || within(0x2066, 0x2069);
  return !control && !reorders && !within(0xd800, 0xdfff) && code <= 0x10ffff;
}

// The length in bytes of the first character, or 0 if it must be escaped.
std::size_t harmless_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const std::size_t length = std::countl_one(lead);
  if (length == 0) {
    return is_harmless(lead) ? 1 : 0;
  }
  if (length == 1 || length > 4 || length > text.size()) {
    return 0;
  }
  char32_t code = lead & (0x7fU >> length);
  for (const unsigned char next : text.substr(1, length - 1)) {
    if (std::countl_one(next) != 1) {
      return 0;
    }
    code = code << 6U | (next & 0x3fU);
  }
  constexpr std::array<char32_t, 3> kLeastCode{0x80, 0x800, 0x10000};
  return code >= kLeastCode[length - 2] && is_harmless(code) ? length : 0;
}

std::string outputs_text(const Question& question) {
  if (question.margin) {
    return fmt::format("output {} minus output {}", question.margin->first,
                       question.margin->second);
  }
  return question.output ? fmt::format("output {}", *question.output) : "all outputs";
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = harmless_length(text);
    if (length > 0) {
      result += text.substr(0, length);
    } else {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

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
  std::string lines;
  for (const std::string& assumption : model.assumptions) {
    lines += labelled_line(lines.empty() ? "Assumed" : "", assumption);
  }
  return lines;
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

}  // namespace kinkbound::report
