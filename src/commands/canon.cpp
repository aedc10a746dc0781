#include "kinkbound/canon.hpp"
#include "commands/question_options.hpp"
#include "commands/shared_options.hpp"
#include "kinkbound/error.hpp"
#include "report/canon.hpp"
#include "report/figures.hpp"

namespace kinkbound::commands {
namespace {

Exit run_canon(Call& call) {
  CanonOptions options;
  options.tolerance = call.number("tolerance").value_or(0);
  options.run = call.run_control();
  const std::string out = model_out_from(call, {"MODEL"});
  const GraphModel model = two_layers_from(call);
  options.domain = domain_from(call, model);
  call.begin_work();
  const CanonResult result = canon(*model.graph.two_layer(), options);
  if (call.has("out")) {
    save_model(result.network, out);
  }
  call.report(report::canon_text, report::canon_json, call["MODEL"], model, options, result, out);
  call.report_figure([&] { return report::kink_figure(result); });
  call.answer.network = Model{result.network, model.assumptions};
  return Exit::answered;
}

const Registration kCanonCommand({
    .rank = 40,
    .name = "canon",
    .summary = "List a network's kinks, and save the smallest equal network",
    .groups = {{"Options",
                {{"MODEL", "", "A file that holds a two-layer network"},
                 {"out", "FILE", "Save the smallest network, as .onnx or .safetensors"},
                 {"tolerance", "T",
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
}  // namespace kinkbound::commands
