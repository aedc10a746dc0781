#include "report/eval.hpp"
#include "base/require.hpp"
#include "commands/list_options.hpp"
#include "commands/shared_options.hpp"

namespace kinkbound::commands {
namespace {

Exit run_eval(Call& call) {
  const GraphModel model = graph_from(call);
  const Index width = model.graph.inputs();
  const std::string& path = call["inputs"];
  Dataset rows = io::read_points(path);
  match_columns(rows, {&model, 1});
  const Matrix& inputs = rows.inputs;
  require(inputs.cols() == width, "{}: each row has {} values, but the network has {} inputs{}",
          path, inputs.cols(), width,
          inputs.cols() == width + 1 ? ": leave out any label column" : "");
  const Matrix outputs = evaluate(model.graph, inputs);
  require(outputs.allFinite(), "{}: the outputs on these inputs are beyond the range of float64",
          path);
  call.report(report::eval_text, report::eval_json, call["MODEL"], model, outputs);
  return Exit::answered;
}

const Registration kEvalCommand({
    .rank = 30,
    .name = "eval",
    .summary = "Run the network as it was read, to compare with your framework",
    .groups = {{"Options",
                {kModelArgument, {"inputs", "FILE", "One input a row, as npy, npz or CSV", true}}},
               model_options()},
    .examples = {"model.onnx --inputs batch.npy",
                 "weights.safetensors --activation tanh --inputs rows.csv --json"},
    .run = run_eval,
});

}  // namespace
}  // namespace kinkbound::commands
