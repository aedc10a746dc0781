#include "report/sample.hpp"

#include <fmt/core.h>

#include "report/json.hpp"
#include "report/text.hpp"

namespace kinkbound::report {
namespace {

bool has_sign_labels(const SampleOptions& options) { return !options.teacher && !options.noise; }

std::string sampled_labels_text(const SampleOptions& options) {
  if (has_sign_labels(options)) {
    return "fair signs, independent of the inputs: E Var(y|x) = 1";
  }
  return fmt::format("{} teacher's values in [-1, 1], with E Var(y|x) = {}",
                     options.teacher ? "the" : "a random", options.noise.value_or(0));
}

std::string sampled_floor_text(const SampleOptions& options, Index outputs) {
  if (!has_sign_labels(options) && options.noise.value_or(0) == 0) {
    return "none, as the law is about fitting noise: give `noise`";
  }
  return fmt::format("kinkbound floor --samples {} --dim {}{}{}{} --width M --mse E",
                     options.samples, options.dim,
                     options.inputs == InputLaw::gaussian ? " --inputs gaussian" : "",
                     options.noise ? fmt::format(" --noise {}", *options.noise) : "",
                     outputs > 1 ? fmt::format(" --outputs {}", outputs) : "");
}

}  // namespace

std::string sample_text(std::string_view file, const SampleOptions& options, const Dataset& data) {
  const Index outputs = data.labels.cols();
  std::string text = fmt::format("{}   {} x {} inputs, seed {}\n\n", printable(file), data.size(),
                                 options.dim, options.seed);
  text += labelled_line("Inputs", options.inputs == InputLaw::sphere
                                      ? "uniform on the unit sphere"
                                      : fmt::format("Gaussian, N(0, I / {})", options.dim));
  text += labelled_line("Labels", sampled_labels_text(options));
  if (outputs > 1) {
    text += labelled_line(
        "", fmt::format("in the last {} columns: list them with `label` to read them", outputs));
  }
  text += sentence_lines("Assumed", data.assumptions);
  return text + labelled_line("Floor", sampled_floor_text(options, outputs));
}

std::string sample_json(std::string_view file, const SampleOptions& options, const Dataset& data) {
  const bool signs = has_sign_labels(options);
  return json_text({{"file", file},
                    {"samples", data.size()},
                    {"dim", options.dim},
                    {"outputs", data.labels.cols()},
                    {"inputs", options.inputs == InputLaw::sphere ? "sphere" : "gaussian"},
                    {"labels", signs ? "signs" : "teacher"},
                    {"noise", options.noise.value_or(signs ? 1 : 0)},
                    {"seed", options.seed},
                    {"assumptions", data.assumptions}});
}

}  // namespace kinkbound::report
