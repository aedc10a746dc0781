#include <algorithm>
#include <array>

#include "base/require.hpp"
#include "cli/data_floor_mode.hpp"
#include "cli/data_options.hpp"
#include "cli/law_options.hpp"
#include "cli/requests.hpp"
#include "cli/terminal.hpp"
#include "report/floor.hpp"

namespace kinkbound::cli {
namespace {

OptionGroup network_size_options() {
  return {"Network",
          {{"--kinks", "K", "The distinct kink hyperplanes in the domain"},
           {"--width", "M", "The hidden units or filters, in place of --kinks"},
           {"--hidden", "M,...", "Or, for any depth: the widths of the dense hidden layers"},
           {"--norms", "S,...",
            "With --hidden: bounds on the layers' spectral norms, biases and\n"
            "output layer included. One, or one for each layer"},
           kLawActivationOption,
           kPositionsOption,
           {"--max-width", "M", "Make the floors of widths 1 to M hold together"},
           {"--measured", "", "The size and the error were read off a trained network"}}};
}

void refuse_any_of(const Arguments& arguments, const std::vector<OptionGroup>& groups,
                   const char* reason) {
  for (const OptionGroup& group : groups) {
    for (const Option& option : group.options) {
      require(!arguments.has(option.name), "{} {}", option.name, reason);
    }
  }
}

void require_one_size(const Arguments& arguments) {
  const std::array sizes{"--kinks", "--width", "--hidden"};
  require(std::ranges::count_if(sizes, [&](const char* name) { return arguments.has(name); }) == 1,
          "give either --kinks or --width, or --hidden for a deep network");
  require(!arguments.has("--activation") || !arguments.has("--kinks"),
          "--activation goes with --width or --hidden, not --kinks");
  for (const char* name : {"--positions", "--max-width"}) {
    require(!arguments.has(name) || arguments.has("--width"), "{} goes with --width", name);
  }
}

Exit run_floor(const Arguments& arguments) {
  if (arguments.has("--data")) {
    refuse_any_of(arguments, {law_setting_options(), network_size_options()},
                  "does not go with --data, whose floor holds for any function on those points");
    return run_data_floor(arguments);
  }
  refuse_any_of(arguments, {data_floor_options(), data_options()}, "needs --data");
  const FloorOptions options = floor_options_from(arguments);
  require_one_size(arguments);
  const auto describe = arguments.has("--json") ? report::floor_json : report::floor_text;
  print(describe(options, law_floor(options)));
  return Exit::answered;
}

const Registration kFloorCommand({
    .rank = 40,
    .name = "floor",
    .summary = "How steep any network of this size must be to fit this much noise",
    .groups = {{"Options", {kLawErrorOption}},
               law_setting_options(),
               network_size_options(),
               data_floor_options(),
               data_options()},
    .examples = {"--samples 60000 --dim 784 --width 100 --mse 0",
                 "--samples 100000 --dim 100 --kinks 87 --noise 0.25 --mse 0.031 --measured",
                 "--samples 60000 --dim 784 --hidden 256,256,256 --norms 4 --mse 0",
                 "--data table.csv --mse 0.1"},
    .run = run_floor,
});

}  // namespace
}  // namespace kinkbound::cli
