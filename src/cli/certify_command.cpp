#include "cli/requests.hpp"
#include "cli/shared_options.hpp"
#include "cli/terminal.hpp"
#include "io/file.hpp"
#include "kinkbound/certify.hpp"
#include "report/certify.hpp"

namespace kinkbound::cli {
namespace {

OptionGroup search_options() {
  return {"Search",
          {{"--gap", "G", "Stop once upper <= (1 + G) * lower (default: 0.001)"},
           {"--time-limit", "SECONDS", "Stop then, with a valid bracket (default: 10)"},
           {"--memory-limit", "MB", "Memory for the search tree (default: 2048)"},
           {"--quick", "", "One relaxation and a witness search; no branching"},
           {"--at-most", "L",
            "Decide whether the constant is at most L:\n"
            "exit 0 if so, 1 if not, 3 if undecided"},
           {"--certificate", "FILE", "Save the proof, for 'kinkbound verify'"},
           {"--seed", "N", "Seed of the random starts (default: 0)"},
           kThreadsOption}};
}

Exit certify_exit(std::optional<Verdict> verdict) {
  if (interrupted()) {
    return Exit::interrupted;
  }
  if (verdict == Verdict::undecided) {
    return Exit::undecided;
  }
  return verdict == Verdict::refuted ? Exit::refuted : Exit::answered;
}

Exit run_certify(const Arguments& arguments) {
  const CertifyOptions options = certify_options_from(arguments);
  require_writable(arguments, "--certificate", {"MODEL", "--domain", "--center"});
  const GraphModel model = graph_from(arguments);
  catch_interrupt();
  const CertifyResult result = certify(model.graph, options);
  if (options.certificate) {
    write_file_atomically(arguments["--certificate"], result.certificate);
  }
  const std::optional<Verdict> verdict =
      options.at_most ? std::optional(model_verdict(model, options, result)) : std::nullopt;
  const auto describe = arguments.has("--json") ? report::certify_json : report::certify_text;
  print(describe(arguments["MODEL"], model, options, result, verdict));
  return certify_exit(verdict);
}

const Registration kCertifyCommand({
    .rank = 10,
    .name = "certify",
    .summary = "Prove a bracket on a network's Lipschitz constant",
    .groups = {{"Options", {kModelArgument}},
               domain_options(),
               question_options(),
               search_options(),
               model_options()},
    .examples = {"model.onnx --certificate model.cert", "model.onnx --quick --json",
                 "model.onnx --domain box:-1,1 --norm inf --margin 0,1",
                 "model.onnx --domain ball:0.5 --center image.npy --at-most 20",
                 "weights.safetensors --layers mlp.fc1,mlp.fc2 --activation gelu"},
    .run = run_certify,
});

}  // namespace
}  // namespace kinkbound::cli
