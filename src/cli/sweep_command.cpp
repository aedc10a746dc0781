#include <algorithm>

#include "cli/requests.hpp"
#include "cli/shared_options.hpp"
#include "cli/terminal.hpp"
#include "io/file.hpp"
#include "report/sweep.hpp"

namespace kinkbound::cli {
namespace {

Exit run_sweep(const Arguments& arguments) {
  const SweepSpec spec = parse_file(arguments["SPEC"], parse_sweep_spec);
  const RunControl run = run_control_from(arguments);
  const std::string& out = arguments["--out"];
  require_sweep_outputs(arguments, spec);
  catch_interrupt();
  SweepFile file(out, spec);
  require_sweep_outputs(arguments, spec);  // a link to the results file leads somewhere only now
  const SweepResult result = sweep(file, run);
  if (const auto csv = arguments.text("--csv")) {
    write_file_atomically(*csv, report::sweep_csv(result));
  }
  if (const auto html = arguments.text("--html")) {
    write_file_atomically(*html, report::html_page("Sweep", report::sweep_html(out, result)));
  }
  print((arguments.has("--json") ? report::sweep_json : report::sweep_text)(out, result));
  if (interrupted()) {
    return Exit::interrupted;
  }
  return std::ranges::any_of(result.records, &SweepRecord::under_floor) ? Exit::refuted
                                                                        : Exit::answered;
}

const Registration kSweepCommand({
    .rank = 110,
    .name = "sweep",
    .summary = "Measure the constant that training reaches over a grid of sizes",
    .groups = {{"Options",
                {{"SPEC", "",
                  "JSON with lists for samples, dim, width, mse and seed,\n"
                  "and perhaps your own table as data"},
                 {"-o,--out", "FILE", "The results, as JSON Lines; an existing file is resumed",
                  true},
                 {"--csv", "FILE", "Also save one row for each cell"},
                 {"--html", "FILE", "Also save the report as a page with plots"},
                 kThreadsOption}}},
    .examples = {"spec.json -o results.jsonl --html sweep.html",
                 "spec.json -o results.jsonl --csv cells.csv --threads 8"},
    .run = run_sweep,
});

}  // namespace
}  // namespace kinkbound::cli
