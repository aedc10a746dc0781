// What every format that holds only weights is read into.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/elements.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound::io {

struct LazyTensor {
  Shape shape;
  /// Writes all elements in row-major order. Called only for the tensors that the network uses.
  std::function<void(double*)> decode_to;
  /// How the values come about, as in "is computed ...", if they are not simply stored.
  std::string origin{};
};

struct NamedTensors {
  std::map<std::string, LazyTensor> tensors;
  /// One activation's name, or one for each unit with semicolons between.
  std::optional<std::string> activation;
};

/// Refuses a count past the limit.
void require_tensor_count(size_t count);

/// A tensor of rows x cols finite values. Adds its origin to `assumptions`.
Matrix decoded_matrix(const NamedTensors& file, const std::string& name, Index rows, Index cols,
                      std::vector<std::string>& assumptions);

/// Finds the two layers among the tensors, and reads them.
Model model_from_tensors(const NamedTensors& file, const ReadOptions& options);

}  // namespace kinkbound::io
