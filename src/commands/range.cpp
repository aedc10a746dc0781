#include "commands/question_options.hpp"
#include "commands/shared_options.hpp"
#include "commands/value_options.hpp"
#include "report/values.hpp"

namespace kinkbound::commands {
namespace {

Exit run_range(Call& call) {
  RangeOptions options;
  read_search_options(call, wants_certificate(call), options);
  options.quick = call.flag("quick");
  options.within = within_from(call);
  call.require_writable("html", {"MODEL", "certificate"});
  const GraphModel model = graph_from(call);
  options.question = question_from(call, model);
  options.question.domain = domain_from(call, model);
  call.begin_work();
  RangeResult result = range(model.graph, options);
  const report::RangeReport report{call["MODEL"], model, result.ranges,
                                   report::SearchEnd{result.status, result.seconds, result.nodes},
                                   gate_of(options.within, result.verdict)};
  call.report(report::range_text, report::range_json, report);
  call.report_page(page_title("Range of", call["MODEL"]),
                   [&] { return report::range_html(report); });
  keep_certificate(call, std::move(result.certificate));
  return exit_for(result.verdict);
}

OptionGroup bounded_domain_options() {
  OptionGroup where = domain_options();
  where.options[0].help =
      "ball:R, sphere, box:LO,HI, FILE.vnnlib, box (with `lower` and\n"
      "`upper`), or model (the box that its file states)";
  return where;
}

const Registration kRangeCommand({
    .rank = 13,
    .name = "range",
    .summary = "Prove the least and the greatest value of each output on a domain",
    .groups = {{"Options", {kModelArgument, kHtmlOption}},
               bounded_domain_options(),
               chosen_output_options(),
               {"Search",
                {{"gap", "G",
                  "Stop once each end is within G times its range's width of the\n"
                  "truth (default: 0.001)"},
                 {"time_limit", "SECONDS", "Stop then, with valid ranges (default: 10)"},
                 {"quick", "", "No branching"},
                 {"within", "LO,HI",
                  "Decide whether every output stays from LO to HI:\n"
                  "exit 0 if so, 1 if not, 3 if undecided"},
                 kCertificateOption,
                 {"seed", "N", "Seed of the random starts (default: 0)"},
                 kThreadsOption}},
               model_options()},
    .examples = {"controller.onnx --lower=-1,-8 --upper 1,8 --within=-2,2",
                 "model.onnx --domain ball:0.5 --center image.npy --margin 3,8 --json"},
    .run = run_range,
});

}  // namespace
}  // namespace kinkbound::commands
