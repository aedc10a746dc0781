#include "cli/requests.hpp"

#include "base/require.hpp"
#include "cli/data_options.hpp"
#include "cli/law_options.hpp"
#include "cli/shared_options.hpp"

namespace kinkbound::cli {

constexpr std::int64_t kMostMegabytes = std::int64_t{1} << 30;

CertifyOptions certify_options_from(const Arguments& arguments) {
  CertifyOptions options;
  options.question = question_from(arguments);
  options.gap = arguments.number("--gap").value_or(options.gap);
  options.time_limit = arguments.number("--time-limit").value_or(options.time_limit);
  if (const auto megabytes = arguments.integer("--memory-limit", 1, kMostMegabytes)) {
    options.memory_limit = *megabytes * kMegabyte;
  }
  options.quick = arguments.has("--quick");
  options.at_most = arguments.number("--at-most");
  options.certificate = arguments.has("--certificate");
  options.seed = arguments.integer("--seed").value_or(0);
  options.run = run_control_from(arguments);
  return options;
}

DiffOptions diff_options_from(const Arguments& arguments) {
  DiffOptions options;
  options.question = question_from(arguments);
  options.gap = arguments.number("--gap").value_or(options.gap);
  options.time_limit = arguments.number("--time-limit").value_or(options.time_limit);
  options.seed = arguments.integer("--seed").value_or(0);
  options.run = run_control_from(arguments);
  return options;
}

AuditOptions audit_options_from(const Arguments& arguments) {
  AuditOptions options;
  const Question question = question_from(arguments);
  if (arguments.has("--domain")) {
    options.domain = question.domain;
  }
  options.norm = question.norm;
  options.task = task_from(arguments);
  options.classes = arguments.list("--classes");
  options.noise = arguments.number("--noise");
  options.delta = arguments.number("--delta").value_or(options.delta);
  options.time_limit = arguments.number("--time-limit").value_or(options.time_limit);
  options.seed = arguments.integer("--seed").value_or(0);
  options.run = run_control_from(arguments);
  return options;
}

FitOptions fit_options_from(const Arguments& arguments) {
  FitOptions options;
  options.width = parse_integer("--width", arguments["--width"]);
  options.mse = arguments.number("--mse");
  options.lipschitz = arguments.number("--lipschitz");
  options.task = task_from(arguments);
  const std::string penalty = arguments.text("--penalty").value_or("certified");
  require(penalty == "certified" || penalty == "path-norm",
          "--penalty is '{}', but must be certified or path-norm", penalty);
  options.penalty = penalty == "certified" ? Penalty::certified : Penalty::path_norm;
  options.steps = arguments.integer("--steps", 1).value_or(0);
  options.batch = arguments.integer("--batch", 2).value_or(0);
  options.domain = domain_from(arguments);
  options.time_limit = arguments.number("--time-limit").value_or(options.time_limit);
  options.seed = arguments.integer("--seed").value_or(0);
  options.run = run_control_from(arguments);
  return options;
}

FloorOptions floor_options_from(const Arguments& arguments) {
  FloorOptions options;
  options.setting = law_setting_from(arguments);
  options.kinks = arguments.integer("--kinks");
  options.width = arguments.integer("--width");
  options.activation = Activation::named(arguments.text("--activation").value_or("relu"));
  options.positions = arguments.integer("--positions", 1).value_or(1);
  options.max_width = arguments.integer("--max-width", 1);
  options.measured = arguments.has("--measured");
  read_hidden_layers(arguments, options);
  return options;
}

PlanOptions plan_options_from(const Arguments& arguments) {
  return {.setting = law_setting_from(arguments),
          .lipschitz = parse_number("--lipschitz", arguments["--lipschitz"]),
          .activation = Activation::named(arguments.text("--activation").value_or("relu")),
          .positions = arguments.integer("--positions", 1).value_or(1)};
}

DataFloorOptions data_floor_options_from(const Arguments& arguments) {
  DataFloorOptions options;
  options.mse = arguments.number("--mse").value_or(0);
  options.time_limit = arguments.number("--time-limit").value_or(options.time_limit);
  options.run = run_control_from(arguments);
  return options;
}

SampleOptions sample_options_from(const Arguments& arguments) {
  SampleOptions options;
  options.samples = parse_integer("--samples", arguments["--samples"], 1);
  const std::string inputs = arguments.text("--inputs").value_or("sphere");
  require(inputs == "sphere" || inputs == "gaussian", "--inputs is '{}': use sphere or gaussian",
          inputs);
  options.inputs = inputs == "sphere" ? InputLaw::sphere : InputLaw::gaussian;
  options.noise = arguments.number("--noise");
  options.seed = arguments.integer("--seed").value_or(0);
  options.run = run_control_from(arguments);
  return options;
}

CircleOptions circle_options_from(const Arguments& arguments) {
  CircleOptions options;
  options.jump = arguments.number("--jump").value_or(options.jump);
  options.ratio = arguments.number("--ratio");
  return options;
}

PlantedOptions planted_options_from(const Arguments& arguments) {
  PlantedOptions options;
  options.dim = arguments.integer("--dim", 1).value_or(options.dim);
  options.width = arguments.integer("--width").value_or(options.width);
  options.cancelling = arguments.number("--cancelling").value_or(options.cancelling);
  options.near_parallel = arguments.number("--near-parallel").value_or(options.near_parallel);
  require(options.near_parallel > 0 || !arguments.has("--spacing"),
          "--spacing parts the near-parallel pair, which --near-parallel 0 leaves out: drop one");
  options.spacing = arguments.number("--spacing").value_or(options.spacing);
  options.seed = arguments.integer("--seed").value_or(0);
  return options;
}

FiniteDifferenceOptions finite_difference_options_from(const Arguments& arguments) {
  FiniteDifferenceOptions options;
  options.dim = arguments.integer("--dim", 1).value_or(options.dim);
  if (const auto name = arguments.text("--activation")) {
    options.activation = Activation::named(*name);
  }
  options.step = arguments.number("--step").value_or(options.step);
  options.seed = arguments.integer("--seed").value_or(0);
  return options;
}

MatchingOptions matching_options_from(const Arguments& arguments) {
  return {.width = parse_integer("--width", arguments["--width"], 1),
          .mse = arguments.number("--mse").value_or(0),
          .seed = static_cast<std::uint64_t>(arguments.integer("--seed").value_or(0)),
          .run = run_control_from(arguments)};
}

void require_sweep_outputs(Arguments arguments, const SweepSpec& spec) {
  if (const auto& table = spec.settings.table) {
    arguments.set("'data'", table->file);
    arguments.set("'labels'", table->labels.empty() ? table->file : table->labels);
  }
  require_writable(arguments, "--csv", {"SPEC", "--out", "'data'", "'labels'"});
  require_writable(arguments, "--html", {"SPEC", "--out", "--csv", "'data'", "'labels'"});
}

}  // namespace kinkbound::cli
