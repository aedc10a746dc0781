#include "report/plan.hpp"
#include "commands/law_options.hpp"

namespace kinkbound::commands {
namespace {

PlanOptions plan_options_from(const Call& call) {
  const std::optional<double> lipschitz = call.number("lipschitz");
  if (!lipschitz) {
    refuse("`lipschitz` is required");
  }
  return {.setting = law_setting_from(call),
          .lipschitz = *lipschitz,
          .activation = Activation::named(call.text("activation").value_or("relu")),
          .positions = call.integer("positions", 1).value_or(1)};
}

Exit run_plan(Call& call) {
  const PlanOptions options = plan_options_from(call);
  call.report(report::plan_text, report::plan_json, options, plan(options));
  return Exit::answered;
}

const Registration kPlanCommand({
    .rank = 41,
    .name = "plan",
    .summary = "How wide a network must be before a given constant is possible",
    .groups = {{"Options",
                {{"lipschitz", "L", "The wanted Lipschitz constant", true},
                 kLawErrorOption,
                 kLawActivationOption,
                 kPositionsOption}},
               law_setting_options()},
    .examples = {"--samples 60000 --dim 784 --mse 0 --lipschitz 2"},
    .run = run_plan,
});

}  // namespace
}  // namespace kinkbound::commands
