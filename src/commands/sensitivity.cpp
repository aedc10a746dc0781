#include "analysis/values/answers.hpp"
#include "commands/question_options.hpp"
#include "commands/shared_options.hpp"
#include "commands/value_options.hpp"
#include "report/values.hpp"

namespace kinkbound::commands {
namespace {

Exit run_sensitivity(Call& call) {
  SensitivityOptions options;
  call.require_writable("html", {"MODEL", "STATES", "noise", "certificate"});
  if (call.if_text("certificate") != nullptr) {
    call.require_writable("certificate", {"STATES", "noise"});
  }
  read_search_options(call, wants_certificate(call), options);
  options.quick = call.flag("quick");
  options.at_most = call.number("at_most");
  GraphModel model = graph_from(call);
  const NoisyStates around = noisy_states_from(call, "STATES", "norm", model);
  options.question = question_from(call, model);
  call.begin_work();
  const RowSharing sharing(call);
  if (sharing.is_worker()) {
    call.answer.certificate = analysis::sensitivity_findings(model.graph, around, options);
    return Exit::answered;
  }
  SensitivityResult result =
      sharing.findings().empty()
          ? sensitivity(model.graph, around, options)
          : analysis::joined_sensitivity(model.graph, around, options, sharing.findings());
  const report::SensitivityReport report{
      call["MODEL"], model, result.changes,
      report::SearchEnd{result.status, result.seconds + sharing.seconds()},
      gate_of(options.at_most, result.verdict)};
  call.report(report::sensitivity_text, report::sensitivity_json, report);
  call.report_page(page_title("Sensitivity of", call["MODEL"]),
                   [&] { return report::sensitivity_html(report); });
  keep_certificate(call, std::move(result.certificate));
  return exit_for(result.verdict);
}

const Registration kSensitivityCommand({
    .rank = 14,
    .name = "sensitivity",
    .summary = "Prove how far noise can change each output, at each row of a table",
    .groups = {{"Options",
                {kModelArgument,
                 {"STATES", "", "One input a row, as npy, npz or CSV"},
                 {kNoiseOption.name, kNoiseOption.value, kNoiseOption.help, true},
                 {"norm", "NORM",
                  "The noise's shape: inf for a box (default), 2 for an ellipsoid, or 1"},
                 kHtmlOption}},
               chosen_output_options(),
               {"Search",
                {{"gap", "G", "Stop once upper <= (1 + G) * lower everywhere (default: 0.01)"},
                 {"time_limit", "SECONDS",
                  "Stop then, once every row has its first brackets (default: 10)"},
                 {"quick", "", "No branching"},
                 {"at_most", "C",
                  "Decide whether every change is at most C:\n"
                  "exit 0 if so, 1 if not, 3 if undecided"},
                 kCertificateOption,
                 {"seed", "N", "Seed of the random starts (default: 0)"},
                 kThreadsOption}},
               model_options()},
    .examples = {"policy.onnx run.csv --noise 0.01,0.01,0.1,0 --html sensitivity.html",
                 "policy.onnx run.npy --noise noise.csv --norm 2 --at-most 0.2"},
    .run = run_sensitivity,
});

}  // namespace
}  // namespace kinkbound::commands
