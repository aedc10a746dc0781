#include "python/convert.hpp"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <initializer_list>
#include <memory>
#include <utility>

namespace kinkbound::python {
namespace {

using InputArray = nb::ndarray<const double, nb::c_contig, nb::device::cpu>;

nb::object checked(PyObject* created) {
  if (created == nullptr) {
    throw nb::python_error();
  }
  return nb::steal(created);
}

nb::object to_flat_array(const Vector& vector) { return to_array(Matrix(vector)).attr("ravel")(); }

}  // namespace

std::string string_from(nb::handle text) {
  const nb::bytes bytes(nb::isinstance<nb::bytes>(text)
                            ? nb::borrow(text)
                            : text.attr("encode")("utf-8", "backslashreplace"));
  return {bytes.c_str(), bytes.size()};
}

std::vector<std::string> strings_from(nb::handle texts) {
  std::vector<std::string> strings;
  for (const nb::handle text : texts) {
    strings.push_back(string_from(text));
  }
  return strings;
}

Matrix matrix_from(nb::handle array) {
  const auto values = nb::cast<InputArray>(array);
  if (values.ndim() != 2) {
    throw nb::type_error("a matrix needs two axes");
  }
  Matrix matrix(static_cast<Index>(values.shape(0)), static_cast<Index>(values.shape(1)));
  std::copy_n(values.data(), matrix.size(), matrix.data());
  return matrix;
}

Vector vector_from(nb::handle array) {
  const auto values = nb::cast<InputArray>(array);
  Vector vector(static_cast<Index>(values.size()));
  std::copy_n(values.data(), vector.size(), vector.data());
  return vector;
}

const GraphModel& graph_from(nb::handle graph) {
  return *nb::cast<const GraphModel*>(graph.attr("_model"));
}

Model model_from(nb::handle network) {
  Model model{{}, strings_from(network.attr("assumptions"))};
  Network& result = model.network;
  result.hidden_weight = matrix_from(network.attr("hidden_weight"));
  result.hidden_bias = vector_from(network.attr("hidden_bias"));
  result.output_weight = matrix_from(network.attr("output_weight"));
  result.output_bias = vector_from(network.attr("output_bias"));
  if (const nb::object skip = network.attr("skip"); !skip.is_none()) {
    result.skip = matrix_from(skip);
  }
  const nb::object names = network.attr("activation");
  result.activations.clear();
  for (const std::string& name :
       nb::isinstance<nb::str>(names) ? std::vector{string_from(names)} : strings_from(names)) {
    result.activations.push_back(Activation::named(name));
  }
  validate(result);
  return model;
}

Dataset dataset_from(nb::handle dataset) {
  Dataset data{.inputs = matrix_from(dataset.attr("inputs")),
               .labels = matrix_from(dataset.attr("labels")),
               .classes = strings_from(dataset.attr("classes")),
               .input_names = strings_from(dataset.attr("input_names")),
               .label_names = strings_from(dataset.attr("label_names")),
               .assumptions = strings_from(dataset.attr("assumptions"))};
  validate(data);
  return data;
}

nb::object to_text(std::string_view text) {
  return checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

nb::object to_texts(const std::vector<std::string>& texts) {
  nb::list list;
  for (const std::string& text : texts) {
    list.append(to_text(text));
  }
  return nb::tuple(list);
}

nb::object to_array(Matrix matrix) {
  const std::initializer_list<size_t> shape = {static_cast<size_t>(matrix.rows()),
                                               static_cast<size_t>(matrix.cols())};
  if (matrix.size() == 0) {
    return nb::module_::import_("numpy").attr("zeros")(
        nb::make_tuple(matrix.rows(), matrix.cols()));
  }
  auto owned = std::make_unique<Matrix>(std::move(matrix));
  const nb::capsule owner(owned.get(),
                          [](void* pointer) noexcept { delete static_cast<Matrix*>(pointer); });
  return nb::cast(nb::ndarray<nb::numpy, double>(owned.release()->data(), shape, owner));
}

nb::object to_network(const Network& network, const std::vector<std::string>& assumptions) {
  std::vector<std::string> names;
  names.reserve(network.activations.size());
  for (const Activation& activation : network.activations) {
    names.push_back(activation.name());
  }
  return nb::module_::import_("kinkbound._network")
      .attr("Network")(to_array(network.hidden_weight), to_flat_array(network.hidden_bias),
                       to_array(network.output_weight), to_flat_array(network.output_bias),
                       network.skip.size() > 0 ? to_array(network.skip) : nb::none(),
                       names.size() == 1 ? to_text(names[0]) : to_texts(names),
                       to_texts(assumptions));
}

nb::object to_dataset(Dataset data) {
  return nb::module_::import_("kinkbound._data")
      .attr("Dataset")(to_array(std::move(data.inputs)), to_array(std::move(data.labels)),
                       to_texts(data.classes), to_texts(data.input_names),
                       to_texts(data.label_names), to_texts(data.assumptions));
}

}  // namespace kinkbound::python
