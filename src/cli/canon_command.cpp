#include "cli/shared_options.hpp"
#include "cli/terminal.hpp"
#include "io/save_model.hpp"
#include "kinkbound/canon.hpp"
#include "kinkbound/error.hpp"
#include "report/canon.hpp"

namespace kinkbound::cli {
namespace {

Exit run_canon(const Arguments& arguments) {
  CanonOptions options;
  options.domain = domain_from(arguments);
  options.tolerance = arguments.number("--tolerance").value_or(0);
  options.run = run_control_from(arguments);
  const std::optional<std::string> out = arguments.text("--out");
  if (out) {
    io::model_format(*out);
    require_writable(arguments, "--out", {"MODEL", "--domain", "--center"});
  }
  const GraphModel model = two_layers_from(arguments);
  catch_interrupt();
  const CanonResult result = canon(*model.graph.two_layer(), options);
  const auto describe = arguments.has("--json") ? report::canon_json : report::canon_text;
  const std::string text = describe(arguments["MODEL"], model, options, result, out.value_or(""));
  if (out) {
    save_model(result.network, *out);
  }
  print(text);
  return Exit::answered;
}

const Registration kCanonCommand({
    .rank = 40,
    .name = "canon",
    .summary = "List a network's kinks, and save the smallest equal network",
    .groups = {{"Options",
                {{"MODEL", "", "A file that holds a two-layer network"},
                 {"-o,--out", "FILE", "Save the smallest network, as .onnx or .safetensors"},
                 {"--tolerance", "T",
                  "Also merge nearly equal kinks, moving the outputs\n"
                  "by at most T (on R^d: T * (1 + |x|))"},
                 kThreadsOption}},
               domain_options(),
               model_options()},
    .examples = {"model.onnx -o smallest.onnx",
                 "model.onnx --domain box:0,1 --tolerance 1e-4 -o smallest.safetensors"},
    .run = run_canon,
});

}  // namespace
}  // namespace kinkbound::cli
