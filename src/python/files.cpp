// Networks and data in and out.
#include <algorithm>

#include "cli/shared_options.hpp"
#include "io/named_tensors.hpp"
#include "io/parametrizations.hpp"
#include "io/read_model.hpp"
#include "python/call.hpp"

namespace kinkbound::python {
namespace {

template <typename Work>
auto without_gil(const Work& work) {
  const nb::gil_scoped_release released;
  return work();
}

nb::object read_model_file(nb::handle python_call) {
  const Call call(python_call);
  const Model model = without_gil([&] { return cli::model_from(call.arguments()); });
  return to_network(model.network, model.assumptions);
}

nb::object read_model_bytes(nb::handle python_call, const nb::bytes& bytes) {
  const ReadOptions options = cli::read_options_from(Call(python_call).arguments());
  const std::string_view view(bytes.c_str(), bytes.size());
  const Model model = without_gil([&] { return io::model_from_bytes(view, {}, options); });
  return to_network(model.network, model.assumptions);
}

// Each entry is a name, a shape, and a function that returns the values. Only those that the
// network uses are asked for, so the others may hold anything.
nb::object read_tensors(nb::handle python_call, const nb::list& entries) {
  io::NamedTensors file;
  io::require_tensor_count(entries.size());
  for (const nb::handle entry : entries) {
    io::LazyTensor& tensor = file.tensors[string_from(entry[0])];
    for (const nb::handle size : nb::object(entry[1])) {
      tensor.shape.push_back(nb::cast<Index>(size));
    }
    tensor.decode_to = [entry, shape = tensor.shape](double* target) {
      const Vector values = vector_from(entry[2]());
      if (values.size() != io::element_count(shape)) {
        throw nb::value_error("a tensor's values do not match its shape");
      }
      std::copy_n(values.data(), values.size(), target);
    };
  }
  io::apply_parametrizations(file);
  const Model model =
      io::model_from_tensors(file, cli::read_options_from(Call(python_call).arguments()));
  validate(model.network);
  return to_network(model.network, model.assumptions);
}

nb::object read_data_file(const nb::bytes& path, const nb::list& label, nb::handle labels) {
  DataOptions options;
  options.label = strings_from(label);
  if (!labels.is_none()) {
    options.labels = string_from(labels);
  }
  const std::string file = string_from(path);
  return to_dataset(without_gil([&] { return read_dataset(file, options); }));
}

nb::object evaluate_rows(nb::handle network, nb::handle rows) {
  const Model model = model_from(network);
  const Matrix inputs = matrix_from(rows);
  return to_array(without_gil([&] { return evaluate(model.network, inputs); }));
}

void save_network(nb::handle network, const nb::bytes& path) {
  const Model model = model_from(network);
  const std::string file = string_from(path);
  without_gil([&] { save_model(model.network, file); });
}

const Binding kFileBinding([](nb::module_& module) {
  module.def("read_model", read_model_file);
  module.def("read_model_bytes", read_model_bytes);
  module.def("read_tensors", read_tensors);
  module.def("read_dataset", read_data_file, nb::arg(), nb::arg(), nb::arg().none());
  module.def("check_activation", [](nb::handle name) { Activation::named(string_from(name)); });
  module.def("evaluate", evaluate_rows);
  module.def("save_model", save_network);
});

}  // namespace
}  // namespace kinkbound::python
