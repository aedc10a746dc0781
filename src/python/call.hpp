// The other side of a kinkbound._call.Call.
#pragma once

#include "commands/call.hpp"
#include "python/convert.hpp"

namespace kinkbound::python {

/// A global of this type has `define` add its functions to kinkbound._core on import.
struct Binding {
  explicit Binding(void (*define)(nb::module_&));
};

/// The call's keywords.
commands::Arguments arguments_from(nb::handle python_call);

}  // namespace kinkbound::python
