#include "kinkbound/diff.hpp"
#include "commands/question_options.hpp"
#include "commands/shared_options.hpp"
#include "report/diff.hpp"

namespace kinkbound::commands {
namespace {

DiffOptions diff_options_from(const Call& call) {
  DiffOptions options;
  options.gap = call.number("gap").value_or(options.gap);
  options.time_limit = call.number("time_limit").value_or(options.time_limit);
  options.seed = call.integer("seed").value_or(0);
  options.run = call.run_control();
  return options;
}

Exit run_diff(Call& call) {
  DiffOptions options = diff_options_from(call);
  const GraphModel first = two_layers_from(call, "A");
  const GraphModel second = two_layers_from(call, "B");
  options.question = question_from(call, first);
  options.question.domain = domain_from(call, first);
  call.begin_work();
  const DiffResult result = diff(*first.graph.two_layer(), *second.graph.two_layer(), options);
  call.report(report::diff_text, report::diff_json, report::ComparedModel{call["A"], first},
              report::ComparedModel{call["B"], second}, options, result);
  if (result.verdict == DiffVerdict::undecided) {
    return Exit::undecided;
  }
  return result.verdict == DiffVerdict::equal ? Exit::answered : Exit::refuted;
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
                {{"gap", "G", "Stop once upper <= (1 + G) * lower (default: 0.001)"},
                 {"time_limit", "SECONDS", "Stop then, with valid brackets (default: 10)"},
                 {"seed", "N", "Seed of the random starts (default: 0)"},
                 kThreadsOption}},
               model_options()},
    .examples = {"model.onnx quantised.onnx --domain box:0,1", "model.onnx exported.safetensors",
                 "model.onnx pruned.onnx --domain ball:0.5 --center image.npy --margin 0,1"},
    .run = run_diff,
});

}  // namespace
}  // namespace kinkbound::commands
