#include "cli/data_floor_mode.hpp"

#include "base/require.hpp"
#include "cli/data_options.hpp"
#include "cli/requests.hpp"
#include "cli/shared_options.hpp"
#include "cli/terminal.hpp"
#include "fit/targets.hpp"
#include "report/data_floor.hpp"

namespace kinkbound::cli {

OptionGroup data_floor_options() {
  return {"For any function on your own points",
          {{"--data", "FILE", "A table of inputs and labels"},
           kTaskOption,
           {"--time-limit", "SECONDS", "Stop then, with a valid floor (default: 60)"},
           kThreadsOption}};
}

Exit run_data_floor(const Arguments& arguments) {
  require(arguments.has("--mse"),
          "--data needs --mse: the error of the fit, or 0 for an exact fit");
  const DataFloorOptions options = data_floor_options_from(arguments);
  const std::optional<LearningTask> task = task_from(arguments);
  const Dataset data = fitting::with_task(dataset_from(arguments, "--data"), task);
  catch_interrupt();
  const DataFloor result = data_floor(data, options);
  const auto describe = arguments.has("--json") ? report::data_floor_json : report::data_floor_text;
  print(describe(arguments["--data"], data, options, result));
  return interrupted() ? Exit::interrupted : Exit::answered;
}

}  // namespace kinkbound::cli
