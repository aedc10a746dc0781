// The child's half of `read_tree`: from the HDF5 library to a message.
#pragma once

#include "formats/containers/hdf5/hdf5.hpp"

namespace kinkbound::io::hdf5 {

constexpr int kMostLevels = 40;

/// In the message a word is 8 bytes, and a text is its length and its bytes. A node is its kind,
/// name, shape, numbers, texts, attributes and children, where each list starts with its length.
/// Throws InputError.
std::string tree_message(std::string_view bytes, const std::vector<std::string_view>& skipped);

}  // namespace kinkbound::io::hdf5
