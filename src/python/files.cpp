// Networks and data in and out.
#include <algorithm>

#include "commands/shared_options.hpp"
#include "formats/finish.hpp"
#include "formats/read_model.hpp"
#include "formats/stored/earlier.hpp"
#include "formats/weights/named_tensors.hpp"
#include "formats/weights/parametrizations.hpp"
#include "lower/two_layers.hpp"
#include "python/call.hpp"

namespace kinkbound::python {
namespace {

/// `two_layers` refuses any other network.
io::ModelRequest request_from(nb::handle python_call, bool two_layers) {
  const commands::Arguments arguments = arguments_from(python_call);
  io::ModelRequest request = commands::read_options_from(arguments);
  if (const auto command = arguments.text("COMMAND"); command == "audit" || command == "verify") {
    request.purpose = command == "audit" ? io::Purpose::audit : io::Purpose::certificate;
  }
  request.two_layers = two_layers;
  return request;
}

GraphModel read_model_file(nb::handle python_call, bool two_layers) {
  const io::ModelRequest request = request_from(python_call, two_layers);
  const std::string path = arguments_from(python_call)["MODEL"];
  return without_gil([&] { return io::read_request(path, request); });
}

GraphModel read_model_bytes(nb::handle python_call, const nb::bytes& bytes, bool two_layers) {
  const io::ModelRequest request = request_from(python_call, two_layers);
  const std::string_view view(bytes.c_str(), bytes.size());
  return without_gil([&] { return io::graph_from_bytes(view, {}, request); });
}

/// For a model that was read in Python.
GraphModel finish_reading(nb::handle python_call, const GraphModel& read, bool two_layers) {
  GraphModel model = io::finish_model(read, request_from(python_call, two_layers));
  // What became of the state and the head comes first.
  std::stable_partition(model.assumptions.begin(), model.assumptions.end(),
                        [&](const std::string& sentence) {
                          return std::ranges::count(read.assumptions, sentence) == 0;
                        });
  return model;
}

/// As a Network, if that is `needed` or worth while. `earlier` returns the Network that version 0.2
/// made of the same model.
GraphModel as_two_layers(GraphModel model, bool needed, nb::callable earlier) {
  if (io::shaped::is_worth_multiplying_out(model.graph, needed)) {
    model = without_gil([&] { return io::shaped::multiplied_out(model); });
  }
  // Commands copy and drop models without the lock.
  const std::shared_ptr<nb::callable> held(new nb::callable(std::move(earlier)),
                                           [](nb::callable* object) {
                                             const nb::gil_scoped_acquire lock;
                                             delete object;
                                           });
  io::stored::add_earlier_graph(model, [held] {
    const nb::gil_scoped_acquire lock;
    return Graph(model_from((*held)()).network);
  });
  return model;
}

/// The names of the inputs and of the outputs, and the units.
nb::tuple labels_of(const GraphModel& model) {
  return nb::make_tuple(to_texts(model.input_names), to_texts(model.output_names),
                        to_text(model.measured_in));
}

GraphModel with_labels(GraphModel model, nb::handle inputs, nb::handle outputs, nb::handle units) {
  ReadOptions names;
  names.input_names = strings_from(inputs);
  names.output_names = strings_from(outputs);
  io::give_names(model, names);
  model.measured_in = string_from(units);
  return model;
}

/// The fields of a State.
nb::tuple state_of(const GraphModel& model) {
  const State& state = model.state;
  return nb::make_tuple(state.size, to_text(state.choice), state.steps,
                        to_array(Matrix(state.limits)).attr("ravel")());
}

GraphModel with_state(GraphModel model, Index size, nb::handle choice, Index steps,
                      nb::handle limits) {
  model.state = {size, string_from(choice), steps, vector_from(limits)};
  if (size < 0 || model.state.limits.size() >= model.graph.inputs()) {
    throw nb::value_error("the state does not fit the graph");
  }
  return model;
}

// Each entry is a name, a shape, and a function that returns the values. Only those that the
// network uses are asked for, so the others may hold anything.
GraphModel read_tensors(nb::handle python_call, const nb::list& entries, bool two_layers) {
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
  const io::ModelRequest request = request_from(python_call, two_layers);
  return io::finish_model(io::graph_from_tensors(file, request), request);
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

void save_network(nb::handle network, const nb::bytes& path) {
  const Model model = model_from(network);
  const std::string file = string_from(path);
  without_gil([&] { save_model(model.network, file); });
}

const Binding kFileBinding([](nb::module_& module) {
  module.def("read_model", read_model_file);
  module.def("read_model_bytes", read_model_bytes);
  module.def("read_tensors", read_tensors);
  module.def("as_two_layers", as_two_layers);
  module.def("finish_reading", finish_reading);
  module.def("labels_of", labels_of);
  module.def("with_labels", with_labels);
  module.def("state_of", state_of);
  module.def("with_state", with_state);
  module.def("read_dataset", read_data_file, nb::arg(), nb::arg(), nb::arg().none());
  module.def("check_activation", [](nb::handle name) { Activation::named(string_from(name)); });
  module.def("save_model", save_network);
  module.def("save_graph", [](const GraphModel& model, const nb::bytes& path) {
    const std::string file = string_from(path);
    without_gil([&] { save_graph(model.graph, file); });
  });
  module.def("write_file", [](const nb::bytes& path, nb::handle text) {
    write_file_atomically(string_from(path), string_from(text));
  });
});

}  // namespace
}  // namespace kinkbound::python
