// certify, verify, canon and diff.
#include "cli/requests.hpp"
#include "cli/shared_options.hpp"
#include "io/file.hpp"
#include "io/save_model.hpp"
#include "python/call.hpp"
#include "python/figures.hpp"
#include "report/canon.hpp"
#include "report/certify.hpp"
#include "report/diff.hpp"

namespace kinkbound::python {
namespace {

nb::dict call_certify(nb::handle python_call, nb::handle graph, bool keep_certificate) {
  Call call(python_call);
  const cli::Arguments& arguments = call.arguments();
  CertifyOptions options = cli::certify_options_from(arguments);
  options.question = call.question();
  options.certificate = keep_certificate;
  options.run = call.run_control();
  cli::require_writable(arguments, "--certificate", {"MODEL", "--domain", "--center"});
  const GraphModel& model = graph_from(graph);
  std::string certificate;
  nb::dict answer = Call::answer([&] {
    CertifyResult result = certify(model.graph, options);
    certificate = std::move(result.certificate);
    if (const auto path = arguments.text("--certificate")) {
      write_file_atomically(*path, certificate);
    }
    const std::optional<Verdict> verdict =
        options.at_most ? std::optional(model_verdict(model, options, result)) : std::nullopt;
    const std::string& name = arguments["MODEL"];
    return Reports{.text = report::certify_text(name, model, options, result, verdict),
                   .json = report::certify_json(name, model, options, result, verdict),
                   .figure = bracket_figure(result)};
  });
  if (keep_certificate) {
    answer["certificate"] = nb::bytes(certificate.data(), certificate.size());
  }
  return answer;
}

nb::dict call_verify(nb::handle python_call, nb::handle graph, const nb::bytes& certificate) {
  Call call(python_call);
  const cli::Arguments& arguments = call.arguments();
  const RunControl run = call.run_control();
  const GraphModel& model = graph_from(graph);
  const std::string_view given(certificate.c_str(), certificate.size());
  return Call::answer([&] {
    const auto check = [&](std::string_view bytes) { return verify_model(model, bytes, run); };
    const VerifyResult result =
        arguments.has("CERTIFICATE") ? parse_file(arguments["CERTIFICATE"], check) : check(given);
    return Reports{report::verify_text(arguments["MODEL"], model, result),
                   report::verify_json(arguments["MODEL"], model, result)};
  });
}

// Here and in call_diff, the graphs have been read as two layers.
nb::dict call_canon(nb::handle python_call, nb::handle graph) {
  Call call(python_call);
  const cli::Arguments& arguments = call.arguments();
  CanonOptions options;
  options.domain = call.domain();
  options.tolerance = arguments.number("--tolerance").value_or(options.tolerance);
  options.run = call.run_control();
  const std::optional<std::string> out = arguments.text("--out");
  if (out) {
    io::model_format(*out);
    cli::require_writable(arguments, "--out", {"MODEL", "--domain", "--center"});
  }
  const GraphModel& model = graph_from(graph);
  CanonResult result;
  nb::dict answer = Call::answer([&] {
    result = canon(*model.graph.two_layer(), options);
    if (out) {
      save_model(result.network, *out);
    }
    const std::string& name = arguments["MODEL"];
    return Reports{.text = report::canon_text(name, model, options, result, out.value_or("")),
                   .json = report::canon_json(name, model, options, result, out.value_or("")),
                   .figure = kink_figure(result)};
  });
  answer["network"] = to_network(result.network, model.assumptions);
  return answer;
}

nb::dict call_diff(nb::handle python_call, nb::handle first_graph, nb::handle second_graph) {
  Call call(python_call);
  const cli::Arguments& arguments = call.arguments();
  DiffOptions options = cli::diff_options_from(arguments);
  options.question = call.question();
  options.run = call.run_control();
  const GraphModel& first = graph_from(first_graph);
  const GraphModel& second = graph_from(second_graph);
  return Call::answer([&] {
    const DiffResult result = diff(*first.graph.two_layer(), *second.graph.two_layer(), options);
    const report::ComparedModel a{arguments["A"], first};
    const report::ComparedModel b{arguments["B"], second};
    return Reports{report::diff_text(a, b, options, result),
                   report::diff_json(a, b, options, result)};
  });
}

const Binding kNetworkBinding([](nb::module_& module) {
  module.def("certify", call_certify);
  module.def("verify", call_verify);
  module.def("canon", call_canon);
  module.def("diff", call_diff);
  const CertifyOptions search;
  set_default(module, "certify", "gap", nb::float_(search.gap));
  set_default(module, "certify", "time_limit", nb::float_(search.time_limit));
  set_default(module, "certify", "memory_limit", nb::int_(search.memory_limit / cli::kMegabyte));
  set_default(module, "diff", "gap", nb::float_(DiffOptions().gap));
  set_default(module, "diff", "time_limit", nb::float_(DiffOptions().time_limit));
});

}  // namespace
}  // namespace kinkbound::python
