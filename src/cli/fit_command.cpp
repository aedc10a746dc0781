#include "cli/data_options.hpp"
#include "cli/requests.hpp"
#include "cli/shared_options.hpp"
#include "cli/terminal.hpp"
#include "io/save_model.hpp"
#include "report/fit.hpp"
#include "study/form_limit.hpp"

namespace kinkbound::cli {
namespace {

Exit run_fit(const Arguments& arguments) {
  const FitOptions options = fit_options_from(arguments);
  const std::string& out = arguments["--out"];
  io::model_format(out);
  require_writable(arguments, "--out", {"DATA", "--labels", "--domain", "--center"});
  const Dataset data = dataset_from(arguments);
  catch_interrupt();
  const FitResult result = fit(data, options);
  save_model(result.network, out);
  const auto describe = arguments.has("--json") ? report::fit_json : report::fit_text;
  print(describe(out, data, options, result, form_limit(data, options, result)));
  if (interrupted()) {
    return Exit::interrupted;
  }
  return result.target_met ? Exit::answered : Exit::undecided;
}

const Registration kFitCommand({
    .rank = 70,
    .name = "fit",
    .summary = "Train the flattest network that fits, and prove its constant",
    .groups = {{"Options",
                {kDataArgument,
                 {"--width", "M", "ReLU units; the network also has a skip term", true},
                 {"--mse", "E", "Find the flattest network with at most this error"},
                 {"--lipschitz", "L", "Or: find the best fit whose proved constant is at most L"},
                 {"-o,--out", "FILE", "Save the network as .onnx or .safetensors", true}}},
               data_options(),
               {"Training",
                {kTaskOption,
                 {"--penalty", "BOUND", "certified (default) or path-norm"},
                 {"--steps", "N", "Steps of Adam (default: 4000, or 50 epochs if that is more)"},
                 {"--batch", "ROWS", "Rows in a step (default: all up to 1024, or else 512)"},
                 {"--time-limit", "SECONDS", "For narrowing the final bracket (default: 2)"},
                 {"--seed", "N", "Seed of the start and the batches (default: 0)"},
                 kThreadsOption}},
               domain_options()},
    .examples = {"data.csv --width 96 --mse 0.1 -o flat.onnx",
                 "digits.csv --task classification --width 128 --lipschitz 2 -o robust.onnx",
                 "noise.csv --width 24 --mse 0.15 --domain sphere -o flat.safetensors"},
    .run = run_fit,
});

}  // namespace
}  // namespace kinkbound::cli
