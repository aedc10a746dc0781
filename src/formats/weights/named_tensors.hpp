// What every format that holds only weights is read into.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lower/elements.hpp"
#include "lower/request.hpp"

namespace kinkbound::io {

struct LazyTensor {
  Shape shape;
  /// Writes all elements in row-major order. Called only for the tensors that the network uses.
  std::function<void(double*)> decode_to;
  /// How the values come about, as in "is computed ...", if they are not simply stored.
  std::string origin{};
  /// What is guessed about that, if anything.
  std::string guess{};
};

struct NamedTensors {
  std::map<std::string, LazyTensor> tensors;
  /// The rest of a checkpoint, which may hold the model's normaliser.
  std::map<std::string, LazyTensor> beside;
  /// One activation's name, or with semicolons between, one for each hidden layer or each unit.
  std::optional<std::string> activation;
  /// The format says that the layers are a plain chain.
  bool implies_chain = false;
  /// Its writer leaves out the biases, and nobody has confirmed that there were none.
  bool omits_biases = false;
};

/// Refuses a count past the limit.
void require_tensor_count(size_t count);

/// All its elements, finite or not.
Vector flat_values(const LazyTensor& tensor);

/// A tensor of rows x cols finite values. Adds its origin to `notes`.
Matrix decoded_matrix(const NamedTensors& file, const std::string& name, Index rows, Index cols,
                      Notes& notes);

/// Finds the chain of layers among the tensors, and reads it. `finish_model` is still to come.
GraphModel graph_from_tensors(const NamedTensors& file, const ModelRequest& request);
/// All of read_model, for tensors.
Model model_from_tensors(const NamedTensors& file, const ReadOptions& options);

}  // namespace kinkbound::io
