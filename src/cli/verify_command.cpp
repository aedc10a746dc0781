#include "cli/shared_options.hpp"
#include "cli/terminal.hpp"
#include "io/file.hpp"
#include "kinkbound/certify.hpp"
#include "report/certify.hpp"

namespace kinkbound::cli {
namespace {

VerifyResult verify_file(const GraphModel& model, const std::string& path, const RunControl& run) {
  return parse_file(path, [&](std::string_view bytes) { return verify_model(model, bytes, run); });
}

Exit run_verify(const Arguments& arguments) {
  const RunControl run = run_control_from(arguments);
  const GraphModel model = graph_from(arguments);
  const std::string& path = arguments["CERTIFICATE"];
  try {
    const auto describe = arguments.has("--json") ? report::verify_json : report::verify_text;
    print(describe(arguments["MODEL"], model, verify_file(model, path, run)));
    return Exit::answered;
  } catch (const CertificateRejected& rejection) {
    if (arguments.has("--json")) {
      print(report::rejection_json(arguments["MODEL"], model, rejection.what()));
    }
    print_error(fmt::format("{} is rejected: {}", path, rejection.what()));
    return Exit::refuted;
  }
}

const Registration kVerifyCommand({
    .rank = 20,
    .name = "verify",
    .summary = "Check a saved certificate against a network, with no solver",
    .groups = {{"Options",
                {kModelArgument,
                 {"CERTIFICATE", "", "A file saved by 'certify --certificate'"},
                 kThreadsOption}},
               model_options()},
    .examples = {"model.onnx model.cert", "weights.safetensors weights.cert --activation gelu"},
    .run = run_verify,
});

}  // namespace
}  // namespace kinkbound::cli
