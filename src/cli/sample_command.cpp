#include "base/require.hpp"
#include "cli/requests.hpp"
#include "cli/shared_options.hpp"
#include "cli/terminal.hpp"
#include "io/save_dataset.hpp"
#include "report/sample.hpp"

namespace kinkbound::cli {
namespace {

/// Returns what the reader of the teacher's file assumed.
std::vector<std::string> read_teacher(const Arguments& arguments, SampleOptions& options) {
  const auto teacher = arguments.text("--teacher");
  if (teacher && *teacher != "random") {
    Model model = model_from(arguments, "--teacher");
    options.teacher = std::move(model.network);
    return model.assumptions;
  }
  for (const Option& option : model_options().options) {
    require(!arguments.has(option.name), "{} describes a teacher's file: give --teacher MODEL",
            option.name);
  }
  if (teacher) {
    options.noise = options.noise.value_or(0);
  }
  return {};
}

Exit run_sample(const Arguments& arguments) {
  const std::string& out = arguments["--out"];
  io::dataset_format(out);
  require_writable(arguments, "--out", {"--teacher"});
  SampleOptions options = sample_options_from(arguments);
  const std::vector<std::string> assumed = read_teacher(arguments, options);
  options.dim = options.teacher && !arguments.has("--dim")
                    ? options.teacher->inputs()
                    : parse_integer("--dim", arguments["--dim"], 1);
  catch_interrupt();
  Dataset data = sample(options);
  data.assumptions.insert(data.assumptions.begin(), assumed.begin(), assumed.end());
  save_dataset(data, out);
  print((arguments.has("--json") ? report::sample_json : report::sample_text)(out, options, data));
  return Exit::answered;
}

const Registration kSampleCommand({
    .rank = 80,
    .name = "sample",
    .summary = "Draw data from the law's model: fair signs, or a teacher with noise",
    .groups = {{"Options",
                {{"--samples", "N", "The number of rows", true},
                 {"--dim", "D", "The number of inputs (default: those of the teacher's file)"},
                 {"--inputs", "LAW", "sphere (default) or gaussian"},
                 {"--teacher", "MODEL", "Take labels from this network's file, or from 'random'"},
                 {"--noise", "VARIANCE",
                  "The noise added to the teacher, from 0 to 1. Alone, it takes\n"
                  "the random teacher. With neither, labels are fair signs"},
                 {"--seed", "N", "Seed of the rows and the random teacher (default: 0)"},
                 kThreadsOption,
                 {"-o,--out", "FILE", "Save the data as .csv or .npy", true}}},
               model_options()},
    .examples = {"--samples 192 --dim 24 -o noise.csv",
                 "--samples 5000 --dim 50 --inputs gaussian --noise 0.25 --seed 1 -o noisy.npy",
                 "--samples 1000 --teacher model.onnx --noise 0.1 -o taught.csv"},
    .run = run_sample,
});

}  // namespace
}  // namespace kinkbound::cli
