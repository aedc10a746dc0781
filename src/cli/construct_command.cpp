#include <algorithm>
#include <vector>

#include "base/require.hpp"
#include "cli/data_options.hpp"
#include "cli/requests.hpp"
#include "cli/shared_options.hpp"
#include "cli/terminal.hpp"
#include "io/save_model.hpp"
#include "kinkbound/sample.hpp"
#include "report/construct.hpp"

namespace kinkbound::cli {
namespace {

std::vector<OptionGroup> construction_options() {
  return {
      {"For all but circle",
       {{"--dim", "D", "The number of inputs (default: 5 for planted, 1 for finite-difference)"},
        {"--seed", "N", "Seed of the rows or the directions (default: 0)"}}},
      {"For caps and matching",
       {{"--samples", "N", "Fit this many fair signs on the sphere, as `sample` draws them"},
        {"--data", "FILE", "Or: fit this table. For caps its inputs lie on the unit sphere"},
        kThreadsOption}},
      data_options(),
      {"For circle",
       {{"--ratio", "R", "Make the jump R times the constant (default: the paper's 4.99)"},
        {"--jump", "SIZE", "The jump in slope at each kink (default: 1)"}}},
      {"For planted and matching",
       {{"--width", "M", "The units of matching, or planted's random units (default: 10)"}}},
      {"For matching", {{"--mse", "E", "The mean squared error to have (default: 0)"}}},
      {"For planted",
       {{"--cancelling", "SIZE", "Weights of a pair on one plane, or 0 (default: 1e6)"},
        {"--near-parallel", "SIZE", "Weights of a pair on two planes, or 0 (default: 1e4)"},
        {"--spacing", "S", "The distance between those two planes (default: 1e-3)"}}},
      {"For finite-difference",
       {{"--activation", "NAME", "A smooth activation (default: tanh)"},
        {"--step", "H", "The difference's step; weights are 1 / H (default: 1e-3)"}}}};
}

void allow_only(const Arguments& arguments, std::string_view form,
                const std::vector<std::string_view>& allowed) {
  std::string names;
  for (const std::string_view name : allowed) {
    names += fmt::format("{}{}", names.empty() ? "" : ", ", name);
  }
  for (const OptionGroup& group : construction_options()) {
    for (const Option& option : group.options) {
      require(!arguments.has(option.name) || std::ranges::count(allowed, option.name) > 0,
              "{} does not belong to `construct {}`, which takes {}", option.name, form, names);
    }
  }
}

/// `allowed` are the construction's options besides those of its rows.
Dataset rows_to_fit(const Arguments& arguments, const std::string& kind,
                    std::vector<std::string_view> allowed) {
  if (arguments.has("--data")) {
    allowed.insert(allowed.begin(), {"--data", "--label", "--labels"});
    allow_only(arguments, kind + " --data", allowed);
    return dataset_from(arguments, "--data");
  }
  require(arguments.has("--samples") && arguments.has("--dim"),
          "{} rows to fit: give --data FILE, or both --samples N and --dim D",
          kind == "caps" ? "caps need" : "matching needs");
  std::erase(allowed, "--seed");
  allowed.insert(allowed.begin(), {"--samples", "--dim", "--seed"});
  allow_only(arguments, kind + " --samples", allowed);
  return sample({.samples = parse_integer("--samples", arguments["--samples"], 1),
                 .dim = parse_integer("--dim", arguments["--dim"], 2),
                 .seed = static_cast<std::uint64_t>(arguments.integer("--seed").value_or(0)),
                 .run = run_control_from(arguments)});
}

Construction construction_from(const Arguments& arguments, std::vector<std::string>& assumptions) {
  const std::string& kind = arguments["KIND"];
  if (kind == "caps") {
    const Dataset data = rows_to_fit(arguments, kind, {"--threads"});
    assumptions = data.assumptions;
    catch_interrupt();
    return construct_caps(data, run_control_from(arguments));
  }
  if (kind == "matching") {
    const MatchingOptions options = matching_options_from(arguments);
    const Dataset data = rows_to_fit(arguments, kind, {"--width", "--mse", "--seed", "--threads"});
    assumptions = data.assumptions;
    catch_interrupt();
    return construct_matching(data, options);
  }
  if (kind == "circle") {
    allow_only(arguments, kind, {"--ratio", "--jump"});
    return construct_circle(circle_options_from(arguments));
  }
  if (kind == "planted") {
    allow_only(arguments, "planted",
               {"--dim", "--width", "--cancelling", "--near-parallel", "--spacing", "--seed"});
    return construct_planted(planted_options_from(arguments));
  }
  require(kind == "finite-difference",
          "there is no construction '{}': use caps, circle, planted, finite-difference or matching",
          kind);
  allow_only(arguments, "finite-difference", {"--activation", "--step", "--dim", "--seed"});
  return construct_finite_difference(finite_difference_options_from(arguments));
}

Exit run_construct(const Arguments& arguments) {
  const std::string& out = arguments["--out"];
  io::model_format(out);
  require_writable(arguments, "--out", {"--data", "--labels"});
  std::vector<std::string> assumptions;
  const Construction built = construction_from(arguments, assumptions);
  save_model(built.network, out);
  print((arguments.has("--json") ? report::construct_json : report::construct_text)(out, built,
                                                                                    assumptions));
  return Exit::answered;
}

std::vector<OptionGroup> construct_groups() {
  std::vector<OptionGroup> groups = construction_options();
  groups.insert(groups.begin(),
                {"Options",
                 {{"KIND", "", "caps, circle, planted, finite-difference or matching"},
                  {"-o,--out", "FILE", "Save the network as .onnx or .safetensors", true}}});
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
}  // namespace kinkbound::cli
