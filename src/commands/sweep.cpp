#include <algorithm>
#include <cctype>

#include "commands/shared_options.hpp"
#include "formats/containers/file.hpp"
#include "report/sweep.hpp"

namespace kinkbound::commands {
namespace {

void require_sweep_outputs(const Call& call) {
  call.require_writable("csv", {"SPEC", "out", "'data'", "'labels'"});
  call.require_writable("html", {"SPEC", "out", "csv", "'data'", "'labels'"});
}

/// Commas also part the numbers of `pwl`, so a new name starts only at a letter.
std::vector<Activation> sweep_activations(const Call& call) {
  std::vector<std::string> names;
  for (const std::string& part : call.list("activation")) {
    if (names.empty() || part.empty() || std::isalpha(static_cast<unsigned char>(part[0])) != 0) {
      names.push_back(part);
    } else {
      names.back() += ',' + part;
    }
  }
  std::vector<Activation> activations;
  std::ranges::transform(names, std::back_inserter(activations), Activation::named);
  return activations;
}

Exit run_sweep(Call& call) {
  SweepSpec spec = call.parse("SPEC", parse_sweep_spec);
  if (call.has("activation")) {
    spec.activation = sweep_activations(call);
  }
  if (call.has("networks")) {
    spec.settings.networks = call["networks"];
    require(!spec.settings.networks.empty(), "`networks` is empty: name a folder");
  }
  const RunControl run = call.run_control();
  const std::string& out = call["out"];
  if (const auto& table = spec.settings.table) {
    call.set("'data'", table->file);
    call.set("'labels'", table->labels.empty() ? table->file : table->labels);
  }
  require_sweep_outputs(call);
  call.begin_work();
  SweepFile file(out, spec);
  require_sweep_outputs(call);  // a link to the results file leads somewhere only now
  const bool elsewhere = static_cast<bool>(call.front_end.run_cells);
  if (elsewhere) {
    call.front_end.run_cells(file);
  }
  const SweepResult result = elsewhere ? file.result() : sweep(file, run);
  if (call.has("csv")) {
    write_file_atomically(call["csv"], report::sweep_csv(result));
  }
  call.report_page("Sweep", [&] { return report::sweep_html(out, result); });
  call.report(report::sweep_text, report::sweep_json, out, result);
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
                 {"out", "FILE",
                  "The results, as JSON Lines; an existing file is resumed,\nalso if the spec's "
                  "lists have grown",
                  true},
                 {"activation", "NAME,...", "In place of the spec's activation (default: relu)"},
                 {"networks", "FOLDER", "Also save each cell's network there"},
                 {"csv", "FILE", "Also save one row for each cell"},
                 {"html", "FILE", "Also save the report as a page with plots"},
                 kThreadsOption}}},
    .examples = {"spec.json -o results.jsonl --html sweep.html",
                 "spec.json -o results.jsonl --activation relu,tanh,gelu --networks trained",
                 "spec.json -o results.jsonl --csv cells.csv --threads 8"},
    .run = run_sweep,
});

}  // namespace
}  // namespace kinkbound::commands
