#include <algorithm>
#include <vector>

#include "base/require.hpp"
#include "commands/data_options.hpp"
#include "commands/shared_options.hpp"
#include "kinkbound/construct.hpp"
#include "kinkbound/sample.hpp"
#include "report/construct.hpp"

namespace kinkbound::commands {
namespace {

CircleOptions circle_options_from(const Call& call) {
  CircleOptions options;
  options.jump = call.number("jump").value_or(options.jump);
  options.ratio = call.number("ratio");
  return options;
}

PlantedOptions planted_options_from(const Call& call) {
  PlantedOptions options;
  options.dim = call.integer("dim", 1).value_or(options.dim);
  options.width = call.integer("width").value_or(options.width);
  options.cancelling = call.number("cancelling").value_or(options.cancelling);
  options.near_parallel = call.number("near_parallel").value_or(options.near_parallel);
  require(options.near_parallel > 0 || !call.has("spacing"),
          "`spacing` parts the near-parallel pair, which `near_parallel` 0 leaves out: drop one");
  options.spacing = call.number("spacing").value_or(options.spacing);
  options.seed = call.integer("seed").value_or(0);
  return options;
}

FiniteDifferenceOptions finite_difference_options_from(const Call& call) {
  FiniteDifferenceOptions options;
  options.dim = call.integer("dim", 1).value_or(options.dim);
  if (const auto name = call.text("activation")) {
    options.activation = Activation::named(*name);
  }
  options.step = call.number("step").value_or(options.step);
  options.seed = call.integer("seed").value_or(0);
  return options;
}

MatchingOptions matching_options_from(const Call& call) {
  return {.width = call.required_integer("width", 1),
          .mse = call.number("mse").value_or(0),
          .seed = static_cast<std::uint64_t>(call.integer("seed").value_or(0)),
          .run = call.run_control()};
}

std::vector<OptionGroup> construction_options() {
  return {{"For all but circle",
           {{"dim", "D", "The number of inputs (default: 5 for planted, 1 for finite-difference)"},
            {"seed", "N", "Seed of the rows or the directions (default: 0)"}}},
          {"For caps and matching",
           {{"samples", "N", "Fit this many fair signs on the sphere, as `sample` draws them"},
            {"data", "FILE", "Or: fit this table. For caps its inputs lie on the unit sphere"},
            kThreadsOption}},
          data_options(),
          {"For circle",
           {{"ratio", "R", "Make the jump R times the constant (default: the paper's 4.99)"},
            {"jump", "SIZE", "The jump in slope at each kink (default: 1)"}}},
          {"For planted and matching",
           {{"width", "M", "The units of matching, or planted's random units (default: 10)"}}},
          {"For matching", {{"mse", "E", "The mean squared error to have (default: 0)"}}},
          {"For planted",
           {{"cancelling", "SIZE", "Weights of a pair on one plane, or 0 (default: 1e6)"},
            {"near_parallel", "SIZE", "Weights of a pair on two planes, or 0 (default: 1e4)"},
            {"spacing", "S", "The distance between those two planes (default: 1e-3)"}}},
          {"For finite-difference",
           {{"activation", "NAME", "A smooth activation (default: tanh)"},
            {"step", "H", "The difference's step; weights are 1 / H (default: 1e-3)"}}}};
}

void allow_only(const Call& call, std::string_view form,
                const std::vector<std::string_view>& allowed) {
  std::string names;
  for (const std::string_view name : allowed) {
    names += fmt::format("{}`{}`", names.empty() ? "" : ", ", name);
  }
  for (const OptionGroup& group : construction_options()) {
    for (const Option& option : group.options) {
      require(!call.has(option.name) || std::ranges::count(allowed, option.name) > 0,
              "`{}` does not belong to {}, which takes {}", option.name, form, names);
    }
  }
}

/// `allowed` are the construction's options besides those of its rows.
Dataset rows_to_fit(const Call& call, const std::string& kind,
                    std::vector<std::string_view> allowed) {
  if (call.has("data")) {
    allowed.insert(allowed.begin(), {"data", "label", "labels"});
    allow_only(call, kind + " with `data`", allowed);
    return dataset_from(call, "data");
  }
  require(call.has("samples") && call.has("dim"),
          "{} rows to fit: give `data` FILE, or both `samples` N and `dim` D",
          kind == "caps" ? "caps need" : "matching needs");
  std::erase(allowed, "seed");
  allowed.insert(allowed.begin(), {"samples", "dim", "seed"});
  allow_only(call, kind + " with `samples`", allowed);
  return sample({.samples = call.required_integer("samples", 1),
                 .dim = call.required_integer("dim", 2),
                 .seed = static_cast<std::uint64_t>(call.integer("seed").value_or(0)),
                 .run = call.run_control()});
}

Construction construction_from(const Call& call, std::vector<std::string>& assumptions) {
  const std::string& kind = call["KIND"];
  if (kind == "caps") {
    const Dataset data = rows_to_fit(call, kind, {"threads"});
    assumptions = data.assumptions;
    call.begin_work();
    return construct_caps(data, call.run_control());
  }
  if (kind == "matching") {
    const MatchingOptions options = matching_options_from(call);
    const Dataset data = rows_to_fit(call, kind, {"width", "mse", "seed", "threads"});
    assumptions = data.assumptions;
    call.begin_work();
    return construct_matching(data, options);
  }
  if (kind == "circle") {
    allow_only(call, kind, {"ratio", "jump"});
    return construct_circle(circle_options_from(call));
  }
  if (kind == "planted") {
    allow_only(call, "planted", {"dim", "width", "cancelling", "near_parallel", "spacing", "seed"});
    return construct_planted(planted_options_from(call));
  }
  require(kind == "finite-difference",
          "there is no construction '{}': use caps, circle, planted, finite-difference or matching",
          kind);
  allow_only(call, "finite-difference", {"activation", "step", "dim", "seed"});
  return construct_finite_difference(finite_difference_options_from(call));
}

Exit run_construct(Call& call) {
  const std::string out = model_out_from(call, {"data", "labels"});
  std::vector<std::string> assumptions;
  const Construction built = construction_from(call, assumptions);
  if (!out.empty()) {
    save_model(built.network, out);
  }
  const std::string name = out.empty() ? "<" + call["KIND"] + ">" : out;
  call.report([&] { return report::construct_text(out, built, assumptions); },
              [&] { return report::construct_json(name, built, assumptions); });
  call.answer.network = Model{built.network, {}};
  return Exit::answered;
}

std::vector<OptionGroup> construct_groups() {
  std::vector<OptionGroup> groups = construction_options();
  groups.insert(groups.begin(),
                {"Options",
                 {{"KIND", "", "caps, circle, planted, finite-difference or matching"},
                  {"out", "FILE", "Save the network as .onnx or .safetensors", true}}});
  return groups;
}

const Registration kConstructCommand({
    .rank = 82,
    .name = "construct",
    .summary = "Build one of the paper's explicit networks, or one near the floor",
    .groups = construct_groups(),
    .examples = {"caps --samples 100 --dim 1600 -o caps.safetensors",
                 "circle --ratio 1000 -o circle.onnx", "planted --seed 3 -o planted.onnx",
                 "finite-difference --activation gelu --step 1e-6 -o smooth.safetensors",
                 "matching --samples 128 --dim 1024 --width 8 -o matching.onnx"},
    .run = run_construct,
});

}  // namespace
}  // namespace kinkbound::commands
