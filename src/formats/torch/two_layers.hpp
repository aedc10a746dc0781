// Multiplies out the dense steps of a pickled Sequential, in the order whose bits certificates
// name.
#pragma once

#include <span>

#include "formats/torch/modules.hpp"

namespace kinkbound::io {

/// The steps have been read, so their shapes fit. `before` is not empty.
Network multiplied_out(std::span<const Located> before, std::vector<Activation> activations,
                       std::span<const Located> after, Modules& modules);

}  // namespace kinkbound::io
