#include "kinkbound/diff.hpp"
#include "base/require.hpp"
#include "commands/question_options.hpp"
#include "commands/shared_options.hpp"
#include "commands/value_options.hpp"
#include "report/diff.hpp"

namespace kinkbound::commands {
namespace {

Exit run_diff(Call& call) {
  DiffOptions options;
  call.require_writable("html", {"A", "B", "states", "noise", "certificate"});
  if (call.if_text("certificate") != nullptr) {
    call.require_writable("certificate", {"A", "B", "states", "noise"});
  }
  read_search_options(call, wants_certificate(call), options);
  options.at_most = call.number("at_most");
  GraphModel first = graph_from(call, "A");
  const GraphModel second = graph_from(call, "B");
  if (call.has("states")) {
    options.around = noisy_states_from(call, "states", "noise_norm", first);
  }
  require(options.around || !(call.has("noise") || call.has("noise_norm")),
          "`noise` goes with `states`");
  options.question = question_from(call, first);
  options.question.domain = domain_from(call, first);
  call.begin_work();
  DiffResult result = diff(first.graph, second.graph, options);
  const report::DiffReport report{
      {call["A"], first}, {call["B"], second}, result, gate_of(options.at_most, result.claim)};
  call.report(report::diff_text, report::diff_json, report);
  call.report_page(page_title(page_title("Difference of", call["A"]) + " and", call["B"]),
                   [&] { return report::diff_html(report); });
  keep_certificate(call, std::move(result.certificate));
  if (result.claim) {
    return exit_for(result.claim);
  }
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
                {{"A", "", "A file that holds a network"},
                 {"B", "", "Another. Exit 0 if equal, 1 if different, 3 if undecided"},
                 kHtmlOption}},
               domain_options(),
               {"Or around states",
                {{"states", "FILE", "One input a row, as npy, npz or CSV"},
                 kNoiseOption,
                 {"noise_norm", "NORM", "inf for a box (default), 2 for an ellipsoid, or 1"}}},
               question_options(),
               {"Search",
                {{"gap", "G", "Stop once upper <= (1 + G) * lower (default: 0.001)"},
                 {"time_limit", "SECONDS", "Stop then, with valid brackets (default: 10)"},
                 {"at_most", "D",
                  "Decide whether the largest difference is at most D:\n"
                  "exit 0 if so, 1 if not, 3 if undecided"},
                 kCertificateOption,
                 {"seed", "N", "Seed of the random starts (default: 0)"},
                 kThreadsOption}},
               model_options()},
    .examples = {"model.onnx quantised.onnx --domain box:0,1", "model.onnx exported.safetensors",
                 "model.onnx pruned.onnx --domain ball:0.5 --center image.npy --margin 0,1",
                 "policy.onnx retrained.onnx --states run.csv --noise 0.01 --at-most 0.1"},
    .run = run_diff,
});

}  // namespace
}  // namespace kinkbound::commands
