// audit and fit.
#include <filesystem>

#include "base/require.hpp"
#include "cli/data_options.hpp"
#include "cli/shared_options.hpp"
#include "io/file.hpp"
#include "io/save_model.hpp"
#include "python/call.hpp"
#include "python/figures.hpp"
#include "report/audit.hpp"
#include "report/fit.hpp"

namespace kinkbound::python {
namespace {

nb::dict call_audit(nb::handle python_call, nb::handle network, nb::handle dataset,
                    const nb::list& classes) {
  Call call(python_call);
  const cli::Arguments& arguments = call.arguments();
  AuditOptions options;
  const Question question = call.question();
  if (arguments.has("--domain")) {
    options.domain = question.domain;
  }
  options.norm = question.norm;
  options.task = cli::task_from(arguments);
  options.classes = strings_from(classes);
  options.noise = arguments.number("--noise");
  options.delta = arguments.number("--delta").value_or(options.delta);
  options.time_limit = arguments.number("--time-limit").value_or(options.time_limit);
  options.seed = arguments.integer("--seed").value_or(0);
  options.run = call.run_control();
  cli::require_writable(arguments, "--html", {"MODEL", "DATA", "--labels", "--domain", "--center"});
  const Model model = model_from(network);
  const Dataset data = dataset_from(dataset);
  return Call::answer([&] {
    const AuditResult result = audit(model.network, data, options);
    const report::AuditSources sources{arguments["MODEL"], model, arguments["DATA"], data};
    const report::Html content = report::audit_html(sources, result);
    if (const auto path = arguments.text("--html")) {
      const std::string name = std::filesystem::path(sources.model_file).filename().string();
      write_file_atomically(*path, report::html_page("Audit of " + name, content));
    }
    return Reports{report::audit_text(sources, result), report::audit_json(sources, result),
                   content};
  });
}

nb::dict call_fit(nb::handle python_call, nb::handle dataset) {
  Call call(python_call);
  const cli::Arguments& arguments = call.arguments();
  FitOptions options;
  options.width = cli::parse_integer("--width", arguments["--width"]);
  options.mse = arguments.number("--mse");
  options.lipschitz = arguments.number("--lipschitz");
  options.task = cli::task_from(arguments);
  const std::string& penalty = arguments["--penalty"];
  require(penalty == "certified" || penalty == "path-norm",
          "--penalty is '{}', but must be certified or path-norm", penalty);
  options.penalty = penalty == "certified" ? Penalty::certified : Penalty::path_norm;
  options.steps = arguments.integer("--steps", 1).value_or(options.steps);
  options.batch = arguments.integer("--batch", 2).value_or(options.batch);
  options.domain = call.domain();
  options.time_limit = arguments.number("--time-limit").value_or(options.time_limit);
  options.seed = arguments.integer("--seed").value_or(0);
  options.run = call.run_control();
  const std::optional<std::string> out = arguments.text("--out");
  if (out) {
    io::model_format(*out);
    cli::require_writable(arguments, "--out", {"DATA", "--labels", "--domain", "--center"});
  }
  const Dataset data = dataset_from(dataset);
  Network network;
  nb::dict answer = Call::answer([&] {
    const FitResult result = fit(data, options);
    network = result.network;
    if (out) {
      save_model(network, *out);
    }
    const std::string name = out.value_or("<fit>");
    return Reports{.text = report::fit_text(name, data, options, result),
                   .json = report::fit_json(name, data, options, result),
                   .figure = bracket_figure(result.constant)};
  });
  answer["network"] = to_network(network);
  return answer;
}

const Binding kDataBinding([](nb::module_& module) {
  module.def("audit", call_audit);
  module.def("fit", call_fit);
  set_default(module, "audit", "delta", nb::float_(AuditOptions().delta));
  set_default(module, "audit", "time_limit", nb::float_(AuditOptions().time_limit));
  set_default(module, "fit", "time_limit", nb::float_(FitOptions().time_limit));
});

}  // namespace
}  // namespace kinkbound::python
