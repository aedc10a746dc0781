// audit and fit.
#include <filesystem>

#include "cli/requests.hpp"
#include "cli/shared_options.hpp"
#include "io/file.hpp"
#include "io/save_model.hpp"
#include "python/call.hpp"
#include "python/figures.hpp"
#include "report/audit.hpp"
#include "report/fit.hpp"
#include "study/audit/head.hpp"
#include "study/form_limit.hpp"

namespace kinkbound::python {
namespace {

nb::dict call_audit(nb::handle python_call, nb::handle graph, nb::handle dataset,
                    const nb::list& classes) {
  Call call(python_call);
  const cli::Arguments& arguments = call.arguments();
  AuditOptions options = cli::audit_options_from(arguments);
  if (options.domain) {
    options.domain = call.domain();
  }
  options.classes = strings_from(classes);
  options.run = call.run_control();
  cli::require_writable(arguments, "--html", {"MODEL", "DATA", "--labels", "--domain", "--center"});
  GraphModel model = graph_from(graph);
  const Dataset data = dataset_from(dataset);
  return Call::answer([&] {
    auditing::restore_regression_head(model, data, options);
    const AuditResult result = audit(model.graph, data, options);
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
  FitOptions options = cli::fit_options_from(arguments);
  options.domain = call.domain();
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
    const std::optional<double> limit = form_limit(data, options, result);
    return Reports{.text = report::fit_text(name, data, options, result, limit),
                   .json = report::fit_json(name, data, options, result, limit),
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
