// Up to version 0.2, BLAS could multiply two large dense steps of an ONNX file, with a rounding
// that depends on the processor. Certificates from then name that network.
#pragma once

#include <functional>

#include "kinkbound/io.hpp"

namespace kinkbound::io {

struct EarlierRounding {
  std::function<Graph()> read_again;
};

/// Reads the file again in that way. Empty if it would give the same network.
inline std::function<Graph()> earlier_rounding(const GraphModel& model) {
  return model.rounding ? model.rounding->read_again : nullptr;
}

}  // namespace kinkbound::io
