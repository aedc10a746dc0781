// Pairs weights with their biases, going by their names or by --layers.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "formats/weights/named_tensors.hpp"

namespace kinkbound::io {

/// A matrix, with its bias if there is one.
struct Layer {
  /// What --layers calls it: the PREFIX of PREFIX.weight or PREFIX.kernel, else the matrix's name.
  std::string prefix;
  /// The part of the name that may tell its place: "1" for W1.
  std::string label;
  std::string weight_name;
  /// Always two axes: a vector counts as one row.
  Shape weight_shape;
  /// Empty if there is no bias.
  std::string bias_name;
  Shape bias_shape;
  /// Stored as inputs x outputs.
  bool transposed = false;
  /// The name does not tell which way round the matrix is.
  bool either_way = false;
  bool is_vector = false;
  /// --layers has said ".T", or has named the bias.
  bool way_given = false;
  bool bias_given = false;

  [[nodiscard]] Index inputs() const { return weight_shape[transposed ? 0 : 1]; }
  [[nodiscard]] Index outputs() const { return weight_shape[transposed ? 1 : 0]; }
  [[nodiscard]] bool is_module() const { return prefix != weight_name; }
};

/// Whether a tensor of this shape can be the bias of so many outputs: a vector, row or column.
bool is_bias_shape(const Shape& shape, Index outputs);

/// In natural order. Layers named PREFIX.weight or PREFIX.kernel; if there are none, those with
/// names such as W1 and b1; if there are none, those that are only numbered.
std::vector<Layer> named_layers(const NamedTensors& file);

/// The layers that --layers gives, each as NAME[.T][+BIAS].
std::vector<Layer> chosen_layers(const NamedTensors& file, const std::vector<std::string>& choice);

}  // namespace kinkbound::io
