// An HDF5 file as a tree in memory.
//
// The HDF5 library can crash or loop on a damaged file. So it runs in a child process with a limit
// on its time, which sends the tree back through a pipe.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lower/elements.hpp"

namespace kinkbound::io::hdf5 {

/// A group, a dataset or an attribute.
struct Node {
  enum class Kind : std::uint8_t { group, floats, integers, texts, references, other };

  Kind kind = Kind::other;
  std::string_view name;
  Shape shape;
  /// Floats and integers, as float64 in row-major order.
  std::string_view numbers;
  std::vector<std::string_view> texts;
  std::vector<Node> attributes;
  /// A group's members, or what the references point to.
  std::vector<Node> children;

  /// Null if there is none.
  [[nodiscard]] const Node* child(std::string_view wanted) const;
  [[nodiscard]] const Node* attribute(std::string_view wanted) const;
  /// Empty unless the attribute is one text.
  [[nodiscard]] std::string_view text_attribute(std::string_view wanted) const;
};

inline bool is_hdf5(std::string_view bytes) { return bytes.starts_with("\x89HDF\r\n\x1a\n"); }

/// The root group, without its members named in `skipped`. The tree points into `storage`. Soft
/// and external links are left out, and nothing outside `bytes` is read. Throws InputError.
Node read_tree(std::string_view bytes, const std::vector<std::string_view>& skipped,
               std::string& storage);

}  // namespace kinkbound::io::hdf5
