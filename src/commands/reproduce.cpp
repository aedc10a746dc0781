#include "report/reproduce.hpp"
#include "base/require.hpp"
#include "commands/shared_options.hpp"

namespace kinkbound::commands {
namespace {

Exit run_reproduce(Call& call) {
  reproduction::Options options;
  options.only = call.list("only");
  require(!call.has("only") || !options.only.empty(),
          "`only` is empty: name an experiment, or leave the option out");
  options.seed = call.integer("seed").value_or(options.seed);
  options.run = call.run_control();
  call.require_writable("html", {});
  call.begin_work();
  const reproduction::Result result = reproduction::reproduce(options);
  call.report_page("The paper, reproduced", [&] { return report::reproduce_html(result); });
  call.report(report::reproduce_text, report::reproduce_json, result);
  return Exit::answered;
}

const Registration kReproduceCommand({
    .rank = 90,
    .name = "reproduce",
    .summary = "Redo the paper's experiments, with proved brackets beside its figures",
    .groups = {{"Options",
                {{"only", "NAME,...",
                  "Some of rigidity, sphere-factor, circle, law, caps, concentration,\n"
                  "harmonics, complexity, projection, multiplier, both-sides\n"
                  "(default: all)"},
                 {"html", "FILE", "Also save the results as one page with plots"},
                 {"seed", "N", "Seed of all data and starts (default: 20260707)"},
                 kThreadsOption}}},
    .examples = {"--html paper.html", "--only law,caps --seed 1 --json"},
    .run = run_reproduce,
});

}  // namespace
}  // namespace kinkbound::commands
