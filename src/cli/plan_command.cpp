#include "cli/law_options.hpp"
#include "cli/requests.hpp"
#include "cli/terminal.hpp"
#include "report/plan.hpp"

namespace kinkbound::cli {
namespace {

Exit run_plan(const Arguments& arguments) {
  const PlanOptions options = plan_options_from(arguments);
  const auto describe = arguments.has("--json") ? report::plan_json : report::plan_text;
  print(describe(options, plan(options)));
  return Exit::answered;
}

const Registration kPlanCommand({
    .rank = 41,
    .name = "plan",
    .summary = "How wide a network must be before a given constant is possible",
    .groups = {{"Options",
                {{"--lipschitz", "L", "The wanted Lipschitz constant", true},
                 kLawErrorOption,
                 kLawActivationOption,
                 kPositionsOption}},
               law_setting_options()},
    .examples = {"--samples 60000 --dim 784 --mse 0 --lipschitz 2"},
    .run = run_plan,
});

}  // namespace
}  // namespace kinkbound::cli
