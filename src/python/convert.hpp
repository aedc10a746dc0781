// Values between Python and C++. All need the GIL, and all copy, so that no thread of the library
// sees memory that Python can change.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>
#include <vector>

#include "kinkbound/dataset.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound::python {

namespace nb = nanobind;

template <typename Work>
auto without_gil(const Work& work) {
  const nb::gil_scoped_release released;
  return work();
}

/// From bytes, or from a str as UTF-8.
std::string string_from(nb::handle text);
std::vector<std::string> strings_from(nb::handle texts);
/// From a C-ordered float64 array.
Matrix matrix_from(nb::handle array);
Vector vector_from(nb::handle array);
/// From a kinkbound.Graph, which must outlive the result.
const GraphModel& graph_from(nb::handle graph);
/// From a kinkbound.Network and a kinkbound.Dataset. Both throw InputError if it is not valid.
Model model_from(nb::handle network);
Dataset dataset_from(nb::handle dataset);

/// Bytes that are not UTF-8 are written as \xNN.
nb::object to_text(std::string_view text);
nb::object to_texts(const std::vector<std::string>& texts);
nb::object to_array(Matrix matrix);
nb::object to_network(const Network& network, const std::vector<std::string>& assumptions = {});
nb::object to_dataset(Dataset data);

}  // namespace kinkbound::python
