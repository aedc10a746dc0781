#include "commands/law_options.hpp"

#include "base/require.hpp"

namespace kinkbound::commands {

OptionGroup law_setting_options() {
  return {"Random data",
          {{"samples", "N", "The number of rows"},
           {"dim", "D", "The number of inputs"},
           {"inputs", "LAW", "sphere (default), gaussian, or concentrated:CONSTANT"},
           {"noise", "VARIANCE", "The noise in labels from [-1, 1] (default: fair signs)"},
           {"outputs", "R", "The number of outputs, over which the error is averaged"},
           {"delta", "P", "The chance that the answer is wrong (default: 0.01)"}}};
}

LawSetting law_setting_from(const Call& call) {
  constexpr std::string_view kConcentrated = "concentrated:";
  LawSetting setting;
  setting.samples = call.required_integer("samples", 1);
  setting.dim = call.required_integer("dim", 1);
  setting.mse = call.number("mse").value_or(setting.mse);
  setting.noise = call.number("noise");
  setting.outputs = call.integer("outputs", 1).value_or(setting.outputs);
  setting.delta = call.number("delta").value_or(setting.delta);
  const std::string inputs = call.text("inputs").value_or("sphere");
  if (inputs.starts_with(kConcentrated)) {
    setting.inputs = InputLaw::concentrated;
    setting.concentration = to_number("`inputs`", inputs.substr(kConcentrated.size()));
  } else if (inputs == "gaussian") {
    setting.inputs = InputLaw::gaussian;
  } else {
    require(inputs == "sphere", "`inputs` is '{}': use sphere, gaussian or concentrated:CONSTANT",
            inputs);
  }
  return setting;
}

void read_hidden_layers(const Call& call, FloorOptions& options) {
  for (const Index width : call.integers("hidden", 1)) {
    options.hidden.push_back({width, options.activation});
  }
  options.norms = call.numbers("norms");
  require(!call.has("hidden") || !options.hidden.empty(), "`hidden` has no width");
  require(options.hidden.empty() || !options.norms.empty(),
          "`hidden` needs `norms`: with unbounded weights, deep networks escape the law");
  require(!options.hidden.empty() || !call.has("norms"), "`norms` goes with `hidden`");
  if (options.norms.size() == 1) {
    options.norms.assign(options.hidden.size() + 1, double{options.norms[0]});
  }
}

}  // namespace kinkbound::commands
