#include "report/gains.hpp"

#include "commands/question_options.hpp"
#include "commands/shared_options.hpp"
#include "commands/value_options.hpp"

namespace kinkbound::commands {
namespace {

Exit run_gains(Call& call) {
  GainsOptions options;
  read_search_options(call, wants_certificate(call), options);
  options.quick = call.flag("quick");
  const std::optional<Limits> within = within_from(call);
  call.require_writable("html", {"MODEL", "certificate"});
  const GraphModel model = graph_from(call);
  options.question = question_from(call, model);
  options.question.domain = domain_from(call, model);
  call.begin_work();
  GainsResult result = gains(model.graph, options);
  const std::string& file = call["MODEL"];
  const auto verdict =
      within ? std::optional(within_verdict(result, options.gap, *within)) : std::nullopt;
  const std::optional<report::Gate> gate = gate_of(within, verdict);
  call.report(report::gains_text, report::gains_json, file, model, result.gains, &result, gate);
  call.report_page(page_title("Gains of", file),
                   [&] { return report::gains_html(file, model, result.gains, &result, gate); });
  keep_certificate(call, std::move(result.certificate));
  return exit_for(verdict);
}

const Registration kGainsCommand({
    .rank = 12,
    .name = "gains",
    .summary = "Prove the signed range of each output's slope in each input",
    .groups = {{"Options", {kModelArgument, {"html", "FILE", "Also save a page with a heat map"}}},
               domain_options(),
               {"Which gains",
                {{"output", "K", "Narrow and show only those of output K, by name or from 0"},
                 {"input", "K,...", "And only those in these inputs: names, numbers or ranges"},
                 kInputScaleOption,
                 kOutputScaleOption}},
               {"Search",
                {{"gap", "G",
                  "Stop once each end is within G times its range's larger\n"
                  "end of the truth (default: 0.001)"},
                 {"time_limit", "SECONDS", "Stop then, with valid ranges (default: 10)"},
                 {"quick", "", "No branching"},
                 {"within", "LO,HI",
                  "Decide whether every chosen gain is from LO to HI:\n"
                  "exit 0 if so, 1 if not, 3 if undecided"},
                 kCertificateOption,
                 {"seed", "N", "Seed of the random starts (default: 0)"},
                 kThreadsOption}},
               model_options()},
    .examples = {"controller.onnx --lower=-1,-8 --upper 1,8 --html gains.html",
                 "policy.zip --domain model --clip=-10,10 --output 0 --json"},
    .run = run_gains,
});

}  // namespace
}  // namespace kinkbound::commands
