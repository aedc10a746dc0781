// floor and plan.
#include "cli/data_options.hpp"
#include "cli/requests.hpp"
#include "fit/targets.hpp"
#include "python/call.hpp"
#include "report/data_floor.hpp"
#include "report/floor.hpp"
#include "report/plan.hpp"

namespace kinkbound::python {
namespace {

nb::dict call_floor(nb::handle python_call) {
  const Call call(python_call);
  const FloorOptions options = cli::floor_options_from(call.arguments());
  return Call::answer([&] {
    const FloorResult result = law_floor(options);
    return Reports{report::floor_text(options, result), report::floor_json(options, result)};
  });
}

nb::dict call_data_floor(nb::handle python_call, nb::handle dataset) {
  Call call(python_call);
  const cli::Arguments& arguments = call.arguments();
  DataFloorOptions options = cli::data_floor_options_from(arguments);
  options.run = call.run_control();
  const Dataset data = fitting::with_task(dataset_from(dataset), cli::task_from(arguments));
  return Call::answer([&] {
    const DataFloor result = data_floor(data, options);
    return Reports{report::data_floor_text(arguments["DATA"], data, options, result),
                   report::data_floor_json(arguments["DATA"], data, options, result)};
  });
}

nb::dict call_plan(nb::handle python_call) {
  const Call call(python_call);
  const PlanOptions options = cli::plan_options_from(call.arguments());
  return Call::answer([&] {
    const PlanResult result = plan(options);
    return Reports{report::plan_text(options, result), report::plan_json(options, result)};
  });
}

const Binding kLawBinding([](nb::module_& module) {
  module.def("floor", call_floor);
  module.def("data_floor", call_data_floor);
  module.def("plan", call_plan);
  set_default(module, "floor", "delta", nb::float_(LawSetting().delta));
  set_default(module, "floor", "time_limit", nb::float_(DataFloorOptions().time_limit));
});

}  // namespace
}  // namespace kinkbound::python
