// What `range` and `sensitivity` need besides their commands.
#include "kinkbound/values.hpp"
#include "python/call.hpp"

namespace kinkbound::python {
namespace {

/// A Dataset must have labels, so these are zeros.
nb::object read_points_file(const nb::bytes& path) {
  const std::string file = string_from(path);
  Dataset table = without_gil([&] { return io::read_points(file); });
  table.labels = Matrix::Zero(table.size(), 1);
  return to_dataset(std::move(table));
}

const Binding kValuesBinding([](nb::module_& module) {
  module.def("read_points", read_points_file);
  const auto set_search_defaults = [&](const char* command, const auto& options) {
    module.attr("DEFAULTS")[command] =
        nb::module_::import_("builtins")
            .attr("dict")(nb::arg("gap") = options.gap, nb::arg("time_limit") = options.time_limit);
  };
  set_search_defaults("range", RangeOptions());
  set_search_defaults("sensitivity", SensitivityOptions());
});

}  // namespace
}  // namespace kinkbound::python
