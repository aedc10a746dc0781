#include <algorithm>

#include "base/run_monitor.hpp"
#include "commands/data_options.hpp"
#include "commands/question_options.hpp"
#include "commands/shared_options.hpp"
#include "report/audit.hpp"
#include "study/audit/head.hpp"

namespace kinkbound::commands {
namespace {

AuditOptions audit_options_from(const Call& call) {
  AuditOptions options;
  options.norm = norm_from(call);
  options.task = task_from(call);
  options.classes = call.list("classes");
  options.noise = call.number("noise");
  options.delta = call.number("delta").value_or(options.delta);
  options.time_limit = call.number("time_limit").value_or(options.time_limit);
  options.seed = call.integer("seed").value_or(0);
  options.run = call.run_control();
  return options;
}

std::vector<OptionGroup> audit_groups() {
  OptionGroup where = domain_options();
  where.options[0].help =
      "all, ball:R, sphere, box:LO,HI, FILE.vnnlib, box or model\n"
      "(default: the law's domain if the inputs suit it, or else all)";
  return {{"Options",
           {kModelArgument,
            kDataArgument,
            {"html", "FILE", "Also save the audit as one page with plots"},
            {"time_limit", "SECONDS", "For the whole command (default: 10)"},
            {"seed", "N", "Seed of the random starts (default: 0)"},
            kThreadsOption}},
          data_options(),
          {"Classes",
           {kTaskOption,
            {"classes", "A,B,...",
             "The label of each output in turn; for one logit, the negative\n"
             "class first (default: sorted)"},
            {"norm", "NORM", "Of the certified radii: 2 (default), inf or 1"}}},
          {"The law",
           {{"noise", "VARIANCE",
             "Your statement of the labels' variance given the input\n"
             "(default: labels -1 and 1 are fair coins; others unknown)"},
            {"delta", "P", "Failure probability of the law's floor (default: 0.01)"}}},
          where,
          model_options()};
}

Exit run_audit(Call& call) {
  AuditOptions options = audit_options_from(call);
  const RunMonitor reading(options.run);
  call.require_writable("html", {"MODEL", "DATA", "labels"});
  GraphModel model = graph_from(call);
  if (has_domain(call)) {
    options.domain = domain_from(call, model);
  }
  const Dataset data = dataset_from(call);
  auditing::restore_regression_head(model, data, options);
  options.time_limit = std::max(0.0, options.time_limit - reading.seconds());
  call.begin_work();
  const AuditResult result = audit(model.graph, data, options);
  const report::AuditSources sources{call["MODEL"], model, call["DATA"], data};
  call.report(report::audit_text, report::audit_json, sources, result);
  call.report_page("Audit of " + std::filesystem::path(sources.model_file).filename().string(),
                   [&] { return report::audit_html(sources, result); });
  return Exit::answered;
}

const Registration kAuditCommand({
    .rank = 15,
    .name = "audit",
    .summary = "Judge a network on its data: fit, bracket, floors and certified radii",
    .groups = audit_groups(),
    .examples = {"model.onnx data.csv --html audit.html",
                 "model.onnx images.npy --labels classes.npy --norm inf --domain box:0,1",
                 "model.onnx iris.csv --label species --classes virginica,setosa,versicolor",
                 "model.onnx noisy.csv --noise 0.25 --json"},
    .run = run_audit,
});

}  // namespace
}  // namespace kinkbound::commands
