#pragma once

#include <string_view>

#include "io/elements.hpp"

namespace kinkbound::io {

/// A NumPy array, still in the bytes of its file.
struct NpyArray {
  Shape shape;
  Element element = Element::f64;
  bool big_endian = false;
  bool fortran_order = false;
  std::string_view data;

  /// Writes all elements in row-major order.
  void decode_to(double* out) const;
};

inline bool is_npy(std::string_view bytes) { return bytes.starts_with("\x93NUMPY"); }
NpyArray parse_npy(std::string_view bytes);

}  // namespace kinkbound::io
