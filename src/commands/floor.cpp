#include <algorithm>
#include <array>

#include "base/require.hpp"
#include "commands/data_options.hpp"
#include "commands/law_options.hpp"
#include "commands/shared_options.hpp"
#include "paper/fit/targets.hpp"
#include "report/data_floor.hpp"
#include "report/floor.hpp"

namespace kinkbound::commands {
namespace {

FloorOptions floor_options_from(const Call& call) {
  FloorOptions options;
  options.setting = law_setting_from(call);
  options.kinks = call.integer("kinks");
  options.width = call.integer("width");
  options.activation = Activation::named(call.text("activation").value_or("relu"));
  options.positions = call.integer("positions", 1).value_or(1);
  options.max_width = call.integer("max_width", 1);
  options.measured = call.flag("measured");
  read_hidden_layers(call, options);
  return options;
}

DataFloorOptions data_floor_options_from(const Call& call) {
  DataFloorOptions options;
  options.mse = call.number("mse").value_or(0);
  options.time_limit = call.number("time_limit").value_or(options.time_limit);
  options.run = call.run_control();
  return options;
}

OptionGroup data_floor_options() {
  return {"For any function on your own points",
          {{"data", "FILE", "A table of inputs and labels"},
           kTaskOption,
           {"time_limit", "SECONDS", "Stop then, with a valid floor (default: 60)"},
           kThreadsOption}};
}

Exit run_data_floor(Call& call) {
  require(call.has("mse"), "`data` needs `mse`: the error of the fit, or 0 for an exact fit");
  const DataFloorOptions options = data_floor_options_from(call);
  const std::optional<LearningTask> task = task_from(call);
  const Dataset data = fitting::with_task(dataset_from(call, "data"), task);
  call.begin_work();
  const DataFloor result = data_floor(data, options);
  call.report(report::data_floor_text, report::data_floor_json, call["data"], data, options,
              result);
  return Exit::answered;
}

OptionGroup network_size_options() {
  return {"Network",
          {{"kinks", "K", "The distinct kink hyperplanes in the domain"},
           {"width", "M", "The hidden units or filters, in place of `kinks`"},
           {"hidden", "M,...", "Or, for any depth: the widths of the dense hidden layers"},
           {"norms", "S,...",
            "With `hidden`: bounds on the layers' spectral norms, biases and\n"
            "output layer included. One, or one for each layer"},
           kLawActivationOption,
           kPositionsOption,
           {"max_width", "M", "Make the floors of widths 1 to M hold together"},
           {"measured", "", "The size and the error were read off a trained network"}}};
}

void refuse_any_of(const Call& call, const std::vector<OptionGroup>& groups, const char* reason) {
  for (const OptionGroup& group : groups) {
    for (const Option& option : group.options) {
      require(!call.has(option.name), "{} {}", option_name(option.name), reason);
    }
  }
}

void require_one_size(const Call& call) {
  const std::array sizes{"kinks", "width", "hidden"};
  require(std::ranges::count_if(sizes, [&](const char* name) { return call.has(name); }) == 1,
          "give either `kinks` or `width`, or `hidden` for a deep network");
  require(!call.has("activation") || !call.has("kinks"),
          "`activation` goes with `width` or `hidden`, not `kinks`");
  for (const char* name : {"positions", "max_width"}) {
    require(!call.has(name) || call.has("width"), "`{}` goes with `width`", name);
  }
}

Exit run_floor(Call& call) {
  if (call.has("data")) {
    refuse_any_of(call, {law_setting_options(), network_size_options()},
                  "does not go with `data`, whose floor holds for any function on those points");
    return run_data_floor(call);
  }
  refuse_any_of(call, {data_floor_options(), data_options()}, "needs `data`");
  const FloorOptions options = floor_options_from(call);
  require_one_size(call);
  call.report(report::floor_text, report::floor_json, options, law_floor(options));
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
}  // namespace kinkbound::commands
