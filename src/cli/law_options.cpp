#include "cli/law_options.hpp"

#include "base/require.hpp"

namespace kinkbound::cli {

OptionGroup law_setting_options() {
  return {"Random data",
          {{"--samples", "N", "The number of rows"},
           {"--dim", "D", "The number of inputs"},
           {"--inputs", "LAW", "sphere (default), gaussian, or concentrated:CONSTANT"},
           {"--noise", "VARIANCE", "The noise in labels from [-1, 1] (default: fair signs)"},
           {"--outputs", "R", "The number of outputs, over which the error is averaged"},
           {"--delta", "P", "The chance that the answer is wrong (default: 0.01)"}}};
}

LawSetting law_setting_from(const Arguments& arguments) {
  constexpr std::string_view kConcentrated = "concentrated:";
  LawSetting setting;
  setting.samples = parse_integer("--samples", arguments["--samples"], 1);
  setting.dim = parse_integer("--dim", arguments["--dim"], 1);
  setting.mse = arguments.number("--mse").value_or(setting.mse);
  setting.noise = arguments.number("--noise");
  setting.outputs = arguments.integer("--outputs", 1).value_or(setting.outputs);
  setting.delta = arguments.number("--delta").value_or(setting.delta);
  const std::string inputs = arguments.text("--inputs").value_or("sphere");
  if (inputs.starts_with(kConcentrated)) {
    setting.inputs = InputLaw::concentrated;
    setting.concentration = parse_number("--inputs", inputs.substr(kConcentrated.size()));
  } else if (inputs == "gaussian") {
    setting.inputs = InputLaw::gaussian;
  } else {
    require(inputs == "sphere", "--inputs is '{}': use sphere, gaussian or concentrated:CONSTANT",
            inputs);
  }
  return setting;
}

void read_hidden_layers(const Arguments& arguments, FloorOptions& options) {
  for (const std::string& width : arguments.list("--hidden")) {
    options.hidden.push_back({parse_integer("--hidden", width, 1), options.activation});
  }
  for (const std::string& norm : arguments.list("--norms")) {
    options.norms.push_back(parse_number("--norms", norm));
  }
  require(!arguments.has("--hidden") || !options.hidden.empty(), "--hidden has no width");
  require(options.hidden.empty() || !options.norms.empty(),
          "--hidden needs --norms: with unbounded weights, deep networks escape the law");
  require(!options.hidden.empty() || !arguments.has("--norms"), "--norms goes with --hidden");
  if (options.norms.size() == 1) {
    options.norms.assign(options.hidden.size() + 1, double{options.norms[0]});
  }
}

}  // namespace kinkbound::cli
