#include <algorithm>

#include "base/run_monitor.hpp"
#include "cli/data_options.hpp"
#include "cli/requests.hpp"
#include "cli/shared_options.hpp"
#include "cli/terminal.hpp"
#include "io/file.hpp"
#include "report/audit.hpp"
#include "study/audit/head.hpp"

namespace kinkbound::cli {
namespace {

std::vector<OptionGroup> audit_groups() {
  OptionGroup where = domain_options();
  where.options[0].help =
      "all, ball:R, sphere, box:LO,HI or FILE.vnnlib (default: the\n"
      "law's domain if the inputs suit it, or else all)";
  return {{"Options",
           {kModelArgument,
            kDataArgument,
            {"--html", "FILE", "Also save the audit as one page with plots"},
            {"--time-limit", "SECONDS", "For the whole command (default: 10)"},
            {"--seed", "N", "Seed of the random starts (default: 0)"},
            kThreadsOption}},
          data_options(),
          {"Classes",
           {kTaskOption,
            {"--classes", "A,B,...",
             "The label of each output in turn; for one logit, the negative\n"
             "class first (default: sorted)"},
            {"--norm", "NORM", "Of the certified radii: 2 (default), inf or 1"}}},
          {"The law",
           {{"--noise", "VARIANCE",
             "Your statement of the labels' variance given the input\n"
             "(default: labels -1 and 1 are fair coins; others unknown)"},
            {"--delta", "P", "Failure probability of the law's floor (default: 0.01)"}}},
          where,
          model_options()};
}

Exit run_audit(const Arguments& arguments) {
  AuditOptions options = audit_options_from(arguments);
  const RunMonitor reading(options.run);
  require_writable(arguments, "--html", {"MODEL", "DATA", "--labels", "--domain", "--center"});
  GraphModel model = graph_from(arguments);
  const Dataset data = dataset_from(arguments);
  auditing::restore_regression_head(model, data, options);
  options.time_limit = std::max(0.0, options.time_limit - reading.seconds());
  catch_interrupt();
  const AuditResult result = audit(model.graph, data, options);
  const report::AuditSources sources{arguments["MODEL"], model, arguments["DATA"], data};
  const std::string text =
      (arguments.has("--json") ? report::audit_json : report::audit_text)(sources, result);
  if (arguments.has("--html")) {
    const std::string name = std::filesystem::path(sources.model_file).filename().string();
    write_file_atomically(
        arguments["--html"],
        report::html_page("Audit of " + name, report::audit_html(sources, result)));
  }
  print(text);
  return interrupted() ? Exit::interrupted : Exit::answered;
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
}  // namespace kinkbound::cli
