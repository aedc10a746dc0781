// What every format that holds only weights is read into.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "io/elements.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound::io {

struct LazyTensor {
  Shape shape;
  /// Writes all elements in row-major order. Called only for the tensors that the network uses.
  std::function<void(double*)> decode_to;
};

struct NamedTensors {
  std::map<std::string, LazyTensor> tensors;
  /// One activation's name, or one for each unit with semicolons between.
  std::optional<std::string> activation;
};

/// Finds the two layers among the tensors, and reads them.
Model model_from_tensors(const NamedTensors& file, const ReadOptions& options);

}  // namespace kinkbound::io
