// sweep, on this machine's threads or on whatever runs its cells for Python.
#include "report/sweep.hpp"

#include "cli/requests.hpp"
#include "io/file.hpp"
#include "python/call.hpp"

namespace kinkbound::python {
namespace {

void append_records_from(nb::handle run_cells, SweepFile& file) {
  nb::list cells;
  for (const std::string& cell : file.pending()) {
    cells.append(to_text(cell));
  }
  for (const nb::handle record : run_cells(cells)) {
    const std::string line = string_from(record);
    const nb::gil_scoped_release released;
    file.append(line);
  }
}

// Without `spec_json`, the spec is the file SPEC. `run_cells` takes the pending cells and yields
// their records; without it they run here.
nb::dict call_sweep(nb::handle python_call, nb::handle spec_json, nb::handle run_cells) {
  Call call(python_call);
  const cli::Arguments& arguments = call.arguments();
  const SweepSpec spec = spec_json.is_none() ? parse_file(arguments["SPEC"], parse_sweep_spec)
                                             : parse_sweep_spec(string_from(spec_json));
  const RunControl run = call.run_control();
  const std::string& out = arguments["--out"];
  cli::require_sweep_outputs(arguments, spec);
  SweepFile file = [&] {
    const nb::gil_scoped_release released;
    return SweepFile(out, spec);
  }();
  cli::require_sweep_outputs(arguments, spec);  // the results file may exist only now
  const bool local = run_cells.is_none();
  if (!local) {
    append_records_from(run_cells, file);
  }
  return Call::answer([&] {
    const SweepResult result = local ? sweep(file, run) : file.result();
    const report::Html content = report::sweep_html(out, result);
    if (const auto csv = arguments.text("--csv")) {
      write_file_atomically(*csv, report::sweep_csv(result));
    }
    if (const auto html = arguments.text("--html")) {
      write_file_atomically(*html, report::html_page("Sweep", content));
    }
    return Reports{report::sweep_text(out, result), report::sweep_json(out, result), content};
  });
}

nb::object call_sweep_cell(nb::handle python_call, nb::handle cell) {
  Call call(python_call);
  const RunControl run = call.run_control();
  const std::string line = string_from(cell);
  return to_text([&] {
    const nb::gil_scoped_release released;
    return run_sweep_cell(line, run);
  }());
}

const Binding kSweepBinding([](nb::module_& module) {
  module.def("sweep", call_sweep, nb::arg(), nb::arg().none(), nb::arg().none());
  module.def("sweep_cell", call_sweep_cell);
});

}  // namespace
}  // namespace kinkbound::python
