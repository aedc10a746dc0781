// Runs a command for Python: keywords and objects in, and a dict out.
#include "python/call.hpp"

#include <algorithm>
#include <chrono>

#include "certify/remote/workers.hpp"
#include "commands/shared_options.hpp"
#include "kinkbound/audit.hpp"
#include "kinkbound/data_floor.hpp"
#include "kinkbound/diff.hpp"
#include "kinkbound/fit.hpp"
#include "kinkbound/gains.hpp"

namespace kinkbound::python {
namespace {

// Taking the GIL from a busy thread costs 5 ms.
constexpr std::chrono::milliseconds kSignalInterval{50};

commands::Value value_from(nb::handle value) {
  if (nb::isinstance<nb::bool_>(value)) {
    return nb::cast<bool>(value);
  }
  if (nb::isinstance<nb::float_>(value)) {
    return nb::cast<double>(value);
  }
  if (std::int64_t whole = 0; nb::try_cast(value, whole, /*convert=*/false)) {
    return whole;
  }
  // An integer past 64 bits is refused as its digits would be.
  return string_from(nb::isinstance<nb::int_>(value) ? nb::str(value) : nb::borrow(value));
}

Domain domain_from(nb::handle domain) {
  if (nb::hasattr(domain, "radius")) {
    const nb::object center = domain.attr("center");
    return Domain::ball(nb::cast<double>(domain.attr("radius")),
                        center.is_none() ? Vector() : vector_from(center));
  }
  const Vector lower = vector_from(domain.attr("lower"));
  const Vector upper = vector_from(domain.attr("upper"));
  const bool uniform = nb::cast<int>(domain.attr("lower").attr("ndim")) == 0;
  return uniform ? Domain::box(lower[0], upper[0]) : Domain::box(lower, upper);
}

commands::Objects objects_from(nb::handle python_call, const nb::dict& held) {
  commands::Objects objects;
  for (const auto [key, object] : held) {
    const std::string name = string_from(key);
    if (nb::isinstance<nb::bytes>(object) || nb::isinstance<nb::str>(object)) {
      objects.contents.emplace(name, string_from(object));
    } else if (nb::hasattr(object, "labels")) {
      objects.datasets.emplace(name, dataset_from(object));
    } else if (nb::hasattr(object, "hidden_weight")) {
      objects.models.emplace(name, model_from(object));
    } else if (!object.is_none()) {
      objects.models.emplace(name, graph_from(object));
    }
  }
  for (const nb::handle domain : python_call.attr("domains")) {
    objects.domains.push_back(domain_from(domain));
  }
  return objects;
}

/// Stops the work once Python raises an exception, which it leaves in the Python call's `error`.
class Callbacks {
 public:
  /// It must outlive `front_end`'s use.
  Callbacks(nb::handle python_call, commands::FrontEnd& front_end) : call_(python_call) {
    front_end.stop = [this] {
      if (const auto now = std::chrono::steady_clock::now(); now >= next_poll_) {
        next_poll_ = now + kSignalInterval;
        // Python runs its signal handlers on entering a function.
        call_back([&] { call_.attr("poll")(); });
      }
      return raised_;
    };
    if (!call_.attr("progress").is_none()) {
      front_end.progress = [this](const std::string& line) {
        call_back([&] { call_.attr("progress")(to_text(line)); });
      };
    }
  }

  void call_back(const std::function<void()>& python_code) {
    if (raised_) {
      return;
    }
    const nb::gil_scoped_acquire gil;
    try {
      python_code();
    } catch (const nb::python_error& error) {
      raised_ = true;
      call_.attr("error") = error.value();
    }
  }

 private:
  nb::handle call_;
  bool raised_ = false;
  std::chrono::steady_clock::time_point next_poll_;
};

/// `run_cells` takes the pending cells and yields their records.
void append_records(nb::handle run_cells, SweepFile& file) {
  const nb::gil_scoped_acquire gil;
  for (const nb::handle record : run_cells(nb::list(to_texts(file.pending())))) {
    const std::string line = string_from(record);
    without_gil([&] { file.append(line); });
  }
}

nb::bytes to_bytes(std::string_view bytes) { return nb::bytes(bytes.data(), bytes.size()); }

/// Calls the methods of these names on a kinkbound._certify_dask.RegionRun.
class PythonWorkers : public RemoteWorkers {
 public:
  PythonWorkers(nb::handle run, Callbacks& callbacks) : run_(run), callbacks_(callbacks) {}

  int slots() override {
    int slots = 0;
    callbacks_.call_back([&] { slots = nb::cast<int>(run_.attr("slots")()); });
    return slots;
  }
  void submit(std::int64_t ticket, const std::string& job) override {
    callbacks_.call_back([&] { run_.attr("submit")(ticket, to_bytes(job)); });
  }
  std::vector<Arrival> collect() override {
    std::vector<Arrival> arrivals;
    callbacks_.call_back([&] {
      for (const nb::handle pair : run_.attr("collect")()) {
        const nb::object result = pair[1];
        arrivals.push_back({nb::cast<std::int64_t>(pair[0]),
                            result.is_none() ? std::nullopt : std::optional(string_from(result))});
      }
    });
    return arrivals;
  }
  void cancel() override {
    callbacks_.call_back([&] { run_.attr("close")(); });
  }

 private:
  nb::handle run_;
  Callbacks& callbacks_;
};

report::Html preformatted(std::string_view text) {
  report::Html lines;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find('\n', start), text.size());
    const std::string line(end > start ? text.substr(start, end - start) : " ");
    lines += report::Html::element("div", line);
    start = end + 1;
  }
  return report::Html::element(
      "div", {{"class", "kb-scroll"}, {"style", "font:13px/1.4 monospace;white-space:pre"}}, lines);
}

/// Writes each `option` that a page names as a call would give it: option=.
std::string with_keywords(std::string_view page) {
  std::string result(page);
  for (size_t open = 0; (open = result.find('`', open)) != std::string::npos; ++open) {
    const size_t close = result.find('`', open + 1);
    if (close != std::string::npos &&
        commands::find_option(result.substr(open + 1, close - open - 1)) != nullptr) {
      result[close] = '=';
      result.erase(open, 1);
    }
  }
  return result;
}

nb::dict to_dict(commands::Answer answer) {
  nb::dict fields;
  fields["text"] = to_text(answer.text);
  fields["json"] = to_text(answer.json);
  fields["html"] = to_text(with_keywords(report::html_fragment(
      answer.page.markup().empty() ? preformatted(answer.text) + answer.figure : answer.page)));
  if (answer.network) {
    fields["network"] = to_network(answer.network->network, answer.network->assumptions);
  }
  if (answer.data) {
    fields["data"] = to_dataset(std::move(*answer.data));
  }
  if (answer.certificate) {
    fields["certificate"] = to_bytes(*answer.certificate);
  }
  return fields;
}

/// `cluster` is None, a function that runs a sweep's cells, or an object that expands regions.
nb::dict run_command(nb::handle name, nb::handle python_call, const nb::dict& held,
                     nb::handle cluster) {
  const commands::Command* command = commands::find_command(string_from(name));
  require(command != nullptr, "there is no command '{}'", string_from(name));
  commands::Call call{arguments_from(python_call),
                      {.notebook = true, .respell = with_keywords},
                      objects_from(python_call, held),
                      {}};
  Callbacks callbacks(python_call, call.front_end);
  std::optional<PythonWorkers> workers;
  if (nb::hasattr(cluster, "slots")) {
    workers.emplace(cluster, callbacks);
  } else if (!cluster.is_none()) {
    call.front_end.run_cells = [&](SweepFile& file) { append_records(cluster, file); };
  }
  without_gil([&] { command->run(call); });
  return to_dict(std::move(call.answer));
}

nb::object run_cell(nb::handle python_call, nb::handle cell) {
  commands::Call call{arguments_from(python_call), {}, {}, {}};
  Callbacks callbacks(python_call, call.front_end);
  const std::string line = string_from(cell);
  return to_text(without_gil([&] { return run_sweep_cell(line, call.run_control()); }));
}

nb::bytes expand_regions(RegionWorker& worker, nb::handle python_call, nb::handle job) {
  commands::Call call{arguments_from(python_call), {}, {}, {}};
  Callbacks callbacks(python_call, call.front_end);
  std::string bytes = string_from(job);
  return to_bytes(without_gil([&] { return worker.expand(std::move(bytes), call.run_control()); }));
}

/// Sets `_core.DEFAULTS[command][keyword]`, which Python's signatures show.
void set_defaults(nb::module_& module) {
  const auto set = [&](const char* command, const char* keyword, auto value) {
    module.attr("DEFAULTS").attr("setdefault")(command, nb::dict())[keyword] = value;
  };
  set("certify", "gap", CertifyOptions().gap);
  set("certify", "time_limit", CertifyOptions().time_limit);
  set("certify", "memory_limit", CertifyOptions().memory_limit / commands::kMegabyte);
  set("gains", "gap", GainsOptions().gap);
  set("gains", "time_limit", GainsOptions().time_limit);
  set("diff", "gap", DiffOptions().gap);
  set("diff", "time_limit", DiffOptions().time_limit);
  set("audit", "delta", AuditOptions().delta);
  set("audit", "time_limit", AuditOptions().time_limit);
  set("fit", "time_limit", FitOptions().time_limit);
  set("floor", "delta", LawSetting().delta);
  set("floor", "time_limit", DataFloorOptions().time_limit);
}

const Binding kCommandBinding([](nb::module_& module) {
  module.def("run", run_command, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("sweep_cell", run_cell);
  nb::class_<RegionWorker>(module, "RegionWorker")
      .def("__init__", [](RegionWorker* self,
                          nb::handle graph) { new (self) RegionWorker(graph_from(graph).graph); })
      .def("expand", expand_regions);
  set_defaults(module);
});

}  // namespace

commands::Arguments arguments_from(nb::handle python_call) {
  commands::Arguments arguments;
  for (const auto [name, given] : nb::cast<nb::dict>(python_call.attr("options"))) {
    if (!nb::isinstance<nb::list>(given)) {
      arguments.set(string_from(name), value_from(given));
      continue;
    }
    std::vector<commands::Value> values;
    for (const nb::handle value : given) {
      values.push_back(value_from(value));
    }
    arguments.set(string_from(name), std::move(values));
  }
  return arguments;
}

}  // namespace kinkbound::python
