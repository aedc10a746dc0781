#include "report/gains.hpp"

#include <filesystem>

#include "commands/question_options.hpp"
#include "commands/shared_options.hpp"

namespace kinkbound::commands {
namespace {

Exit run_gains(Call& call) {
  GainsOptions options;
  options.gap = call.number("gap").value_or(options.gap);
  options.time_limit = call.number("time_limit").value_or(options.time_limit);
  options.quick = call.flag("quick");
  options.certificate = wants_certificate(call);
  options.seed = call.integer("seed").value_or(0);
  options.run = call.run_control();
  call.require_writable("html", {"MODEL", "certificate"});
  const GraphModel model = graph_from(call);
  options.question = question_from(call, model);
  options.question.domain = domain_from(call, model);
  call.begin_work();
  GainsResult result = gains(model.graph, options);
  const std::string& file = call["MODEL"];
  call.report(report::gains_text, report::gains_json, file, model, result.gains, &result);
  call.report_page("Gains of " + std::filesystem::path(file).filename().string(),
                   [&] { return report::gains_html(file, model, result.gains, &result); });
  keep_certificate(call, std::move(result.certificate));
  return Exit::answered;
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
