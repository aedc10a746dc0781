// Pieces of text that reports share.
#pragma once

#include <string>
#include <string_view>

#include "base/printable.hpp"
#include "kinkbound/io.hpp"
#include "kinkbound/question.hpp"

namespace kinkbound::report {

/// "Kinks     128 of 128 units", with its line break.
std::string labelled_line(std::string_view label, std::string_view text);

/// One line for each sentence, with the label before the first.
std::string sentence_lines(std::string_view label, const std::vector<std::string>& sentences);

/// Lines of up to 96 characters. Those after the first are indented as far as `lead` reaches.
std::string wrapped_after(const std::string& lead, const std::string& text);

/// "1 row", "2 rows".
std::string counted(Index count, std::string_view noun);

/// "digits.onnx   64 -> 128 ReLU -> 10, before the final tanh", with its line break.
std::string headline(std::string_view file, const GraphModel& model);

/// One labelled line for each thing that the reader assumed, or that the options leave open.
std::string assumption_lines(const GraphModel& model);

/// ", given " and each guess's subject. Empty if there is none.
std::string guesses_text(const std::vector<Guess>& guesses);

/// The units that have equally many activations before them.
struct UnitLevel {
  Index width = 0;
  /// As `activation_name`.
  std::string activation;
};
std::vector<UnitLevel> unit_levels(const Graph& graph);

/// The name of input or output `k`, fit to print, or its number where there are no names.
std::string entry_name(const std::vector<std::string>& names, Index k);
/// The same for several, with `separator` between.
std::string entry_names(const std::vector<std::string>& names, const std::vector<Index>& entries,
                        std::string_view separator);

/// "L2, all outputs, on R^64".
std::string question_text(const Question& question, const GraphModel& model);
/// Its parts: "Linf to L2, all outputs, in inputs 0, 3", and ", inputs in units of 1, 0.5" or
/// nothing.
std::string measure_text(const Question& question, const GraphModel& model);
std::string scales_text(const Question& question);

/// As the options `norm` and `metric` spell them.
const char* norm_name(Norm norm);
const char* metric_name(Metric metric);

/// The name that all units' activations share, or "mixed".
std::string activation_name(const Graph& graph);

}  // namespace kinkbound::report
