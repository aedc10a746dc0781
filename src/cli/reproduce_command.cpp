#include "base/require.hpp"
#include "cli/shared_options.hpp"
#include "cli/terminal.hpp"
#include "io/file.hpp"
#include "report/reproduce.hpp"

namespace kinkbound::cli {
namespace {

Exit run_reproduce(const Arguments& arguments) {
  reproduction::Options options;
  options.only = arguments.list("--only");
  require(!arguments.has("--only") || !options.only.empty(),
          "--only is empty: name an experiment, or leave the option out");
  options.seed = arguments.integer("--seed").value_or(options.seed);
  options.run = run_control_from(arguments);
  require_writable(arguments, "--html", {});
  catch_interrupt();
  const reproduction::Result result = reproduction::reproduce(options);
  if (arguments.has("--html")) {
    write_file_atomically(arguments["--html"], report::html_page("The paper, reproduced",
                                                                 report::reproduce_html(result)));
  }
  print((arguments.has("--json") ? report::reproduce_json : report::reproduce_text)(result));
  return interrupted() ? Exit::interrupted : Exit::answered;
}

const Registration kReproduceCommand({
    .rank = 90,
    .name = "reproduce",
    .summary = "Redo the paper's experiments, with proved brackets beside its figures",
    .groups = {{"Options",
                {{"--only", "NAME,...",
                  "Some of rigidity, sphere-factor, circle, law, caps, concentration,\n"
                  "harmonics, complexity, projection, multiplier, both-sides\n"
                  "(default: all)"},
                 {"--html", "FILE", "Also save the results as one page with plots"},
                 {"--seed", "N", "Seed of all data and starts (default: 20260707)"},
                 kThreadsOption}}},
    .examples = {"--html paper.html", "--only law,caps --seed 1 --json"},
    .run = run_reproduce,
});

}  // namespace
}  // namespace kinkbound::cli
