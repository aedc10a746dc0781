// The names under which Keras stores weights in HDF5.
#pragma once

#include <utility>

#include "formats/containers/hdf5/hdf5.hpp"

namespace kinkbound::io::keras {

inline constexpr size_t kLongestPath = 4096;

/// The same for LeakyReLU and for leaky_re_lu.
std::string class_key(std::string_view name);
/// What comes before the last slash, and what comes after it.
std::pair<std::string_view, std::string_view> split_path(std::string_view path);
/// "dense_2" is ("dense", 2), and "dense" is ("dense", 0).
std::pair<std::string_view, Index> split_number(std::string_view name);
/// "kernel" for "dense/kernel_1:0".
std::string_view role_of_weight(std::string_view path);
/// Whether a group of this name has one for each layer of a model.
inline bool holds_layers(std::string_view name) {
  return name == "layers" || name == "_layer_checkpoint_dependencies";
}
/// Null if there is none.
const hdf5::Node* descendant(const hdf5::Node* node, std::string_view path);

}  // namespace kinkbound::io::keras
