#include "kinkbound/sample.hpp"
#include "base/require.hpp"
#include "commands/shared_options.hpp"
#include "data/save_dataset.hpp"
#include "report/sample.hpp"

namespace kinkbound::commands {
namespace {

SampleOptions sample_options_from(const Call& call) {
  SampleOptions options;
  options.samples = call.required_integer("samples", 1);
  const std::string inputs = call.text("inputs").value_or("sphere");
  require(inputs == "sphere" || inputs == "gaussian", "`inputs` is '{}': use sphere or gaussian",
          inputs);
  options.inputs = inputs == "sphere" ? InputLaw::sphere : InputLaw::gaussian;
  options.noise = call.number("noise");
  options.seed = call.integer("seed").value_or(0);
  options.run = call.run_control();
  return options;
}

/// Returns what the reader of the teacher's file assumed.
std::vector<std::string> read_teacher(const Call& call, SampleOptions& options) {
  const auto teacher = call.text("teacher");
  if (call.objects.models.contains("teacher") || (teacher && *teacher != "random")) {
    Model model = model_from(call, "teacher");
    options.teacher = std::move(model.network);
    return model.assumptions;
  }
  for (const Option& option : model_options().options) {
    require(!call.has(option.name), "`{}` describes a teacher's file: give `teacher` MODEL",
            option.name);
  }
  if (teacher) {
    options.noise = options.noise.value_or(0);
  }
  return {};
}

Exit run_sample(Call& call) {
  if (call.has("out")) {
    io::dataset_format(call["out"]);
    call.require_writable("out", {"teacher"});
  }
  SampleOptions options = sample_options_from(call);
  const std::vector<std::string> assumed = read_teacher(call, options);
  options.dim = options.teacher && !call.has("dim") ? options.teacher->inputs()
                                                    : call.required_integer("dim", 1);
  call.begin_work();
  Dataset data = sample(options);
  data.assumptions.insert(data.assumptions.begin(), assumed.begin(), assumed.end());
  if (call.has("out")) {
    save_dataset(data, call["out"]);
  }
  call.report(report::sample_text, report::sample_json, call.text("out").value_or("sampled rows"),
              options, data);
  call.answer.data = std::move(data);
  return Exit::answered;
}

const Registration kSampleCommand({
    .rank = 80,
    .name = "sample",
    .summary = "Draw data from the law's model: fair signs, or a teacher with noise",
    .groups = {{"Options",
                {{"samples", "N", "The number of rows", true},
                 {"dim", "D", "The number of inputs (default: those of the teacher's file)"},
                 {"inputs", "LAW", "sphere (default) or gaussian"},
                 {"teacher", "MODEL", "Take labels from this network's file, or from 'random'"},
                 {"noise", "VARIANCE",
                  "The noise added to the teacher, from 0 to 1. Alone, it takes\n"
                  "the random teacher. With neither, labels are fair signs"},
                 {"seed", "N", "Seed of the rows and the random teacher (default: 0)"},
                 kThreadsOption,
                 {"out", "FILE", "Save the data as .csv or .npy", true}}},
               model_options()},
    .examples = {"--samples 192 --dim 24 -o noise.csv",
                 "--samples 5000 --dim 50 --inputs gaussian --noise 0.25 --seed 1 -o noisy.npy",
                 "--samples 1000 --teacher model.onnx --noise 0.1 -o taught.csv"},
    .run = run_sample,
});

}  // namespace
}  // namespace kinkbound::commands
