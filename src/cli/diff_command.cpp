#include "cli/requests.hpp"
#include "cli/shared_options.hpp"
#include "cli/terminal.hpp"
#include "kinkbound/diff.hpp"
#include "report/diff.hpp"
#include "study/verdicts.hpp"

namespace kinkbound::cli {
namespace {

Exit run_diff(const Arguments& arguments) {
  const DiffOptions options = diff_options_from(arguments);
  const GraphModel first = two_layers_from(arguments, "A");
  const GraphModel second = two_layers_from(arguments, "B");
  catch_interrupt();
  const DiffResult result = diff(*first.graph.two_layer(), *second.graph.two_layer(), options);
  const auto describe = arguments.has("--json") ? report::diff_json : report::diff_text;
  print(describe({arguments["A"], first}, {arguments["B"], second}, options, result));
  if (interrupted()) {
    return Exit::interrupted;
  }
  const DiffVerdict verdict = model_verdict(first, second, options.question, result);
  if (verdict == DiffVerdict::undecided) {
    return Exit::undecided;
  }
  return verdict == DiffVerdict::equal ? Exit::answered : Exit::refuted;
}

const Registration kDiffCommand({
    .rank = 45,
    .name = "diff",
    .summary = "Decide whether two networks are equal, and bound their difference",
    .groups = {{"Options",
                {{"A", "", "A file that holds a two-layer network"},
                 {"B", "", "Another. Exit 0 if equal, 1 if different, 3 if undecided"}}},
               domain_options(),
               question_options(),
               {"Search",
                {{"--gap", "G", "Stop once upper <= (1 + G) * lower (default: 0.001)"},
                 {"--time-limit", "SECONDS", "Stop then, with valid brackets (default: 10)"},
                 {"--seed", "N", "Seed of the random starts (default: 0)"},
                 kThreadsOption}},
               model_options()},
    .examples = {"model.onnx quantised.onnx --domain box:0,1", "model.onnx exported.safetensors",
                 "model.onnx pruned.onnx --domain ball:0.5 --center image.npy --margin 0,1"},
    .run = run_diff,
});

}  // namespace
}  // namespace kinkbound::cli
