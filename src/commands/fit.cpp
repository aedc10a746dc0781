#include "kinkbound/fit.hpp"
#include "analysis/form_limit.hpp"
#include "commands/data_options.hpp"
#include "commands/list_options.hpp"
#include "commands/question_options.hpp"
#include "commands/shared_options.hpp"
#include "formats/saving/save_model.hpp"
#include "paper/fit/bend.hpp"
#include "report/figures.hpp"
#include "report/fit.hpp"

namespace kinkbound::commands {
namespace {

FitOptions fit_options_from(const Call& call) {
  FitOptions options;
  options.width = call.required_integer("width");
  options.activation = Activation::named(call.text("activation").value_or("relu"));
  options.mse = call.number("mse");
  options.lipschitz = call.number("lipschitz");
  options.task = task_from(call);
  const std::string penalty = call.text("penalty").value_or("certified");
  require(penalty == "certified" || penalty == "path-norm",
          "`penalty` is '{}', but must be certified or path-norm", penalty);
  options.penalty = penalty == "certified" ? Penalty::certified : Penalty::path_norm;
  options.steps = call.integer("steps", 1).value_or(0);
  options.batch = call.integer("batch", 2).value_or(0);
  options.time_limit = call.number("time_limit").value_or(options.time_limit);
  options.seed = call.integer("seed").value_or(0);
  options.run = call.run_control();
  return options;
}

/// Refuses before the training what `save_model` would refuse after it.
void require_savable(const Activation& activation, const std::string& out) {
  fitting::require_bounded_slope(activation);
  if (!out.empty() && io::model_format(out) == io::ModelFormat::onnx) {
    io::onnx_bytes({Matrix{{1}}, Vector::Zero(1), Matrix{{1}}, Vector::Zero(1), {}, {activation}});
  }
}

Exit run_fit(Call& call) {
  FitOptions options = fit_options_from(call);
  const std::string out = model_out_from(call, {"DATA", "labels"});
  require_savable(options.activation, out);
  Dataset data = dataset_from(call);
  name_after_lists(call, data);
  options.domain = domain_from(call, data);
  call.begin_work();
  const FitResult result = fit(data, options);
  if (!out.empty()) {
    save_model(result.network, out);
  }
  call.report(report::fit_text, report::fit_json, out.empty() ? "fitted network" : out, data,
              options, result, form_limit(data, options, result));
  call.report_figure([&] { return report::bracket_figure(result.constant); });
  call.answer.network = Model{result.network, {}};
  return result.target_met ? Exit::answered : Exit::undecided;
}

const Registration kFitCommand({
    .rank = 70,
    .name = "fit",
    .summary = "Train the flattest network that fits, and prove its constant",
    .groups = {{"Options",
                {kDataArgument,
                 {"width", "M", "Hidden units; the network also has a skip term", true},
                 {"activation", "NAME", "Any with a bounded slope, such as tanh (default: relu)"},
                 {"mse", "E", "Find the flattest network with at most this error"},
                 {"lipschitz", "L", "Or: find the best fit whose proved constant is at most L"},
                 {"out", "FILE", "Save the network as .onnx or .safetensors", true}}},
               data_options(),
               {"Training",
                {kTaskOption,
                 {"penalty", "BOUND", "certified (default) or path-norm"},
                 {"steps", "N", "Steps of Adam (default: 4000, or 50 epochs if that is more)"},
                 {"batch", "ROWS", "Rows in a step (default: all up to 1024, or else 512)"},
                 {"time_limit", "SECONDS", "For narrowing the final bracket (default: 2)"},
                 {"seed", "N", "Seed of the start and the batches (default: 0)"},
                 kThreadsOption}},
               domain_options()},
    .examples = {"data.csv --width 96 --mse 0.1 -o flat.onnx",
                 "data.csv --width 96 --mse 0.1 --activation gelu -o flat.safetensors",
                 "digits.csv --task classification --width 128 --lipschitz 2 -o robust.onnx",
                 "noise.csv --width 24 --mse 0.15 --domain sphere -o flat.safetensors"},
    .run = run_fit,
});

}  // namespace
}  // namespace kinkbound::commands
