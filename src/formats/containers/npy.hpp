#pragma once

#include <string>
#include <string_view>

#include "lower/elements.hpp"

namespace kinkbound::io {

/// A NumPy array, still in the bytes of its file.
struct NpyArray {
  Shape shape;
  Element element = Element::f64;
  bool big_endian = false;
  bool fortran_order = false;
  std::string_view data;
  /// For an array of strings: 1 or 4 bytes, and the length that all are padded to. Else 0.
  Index character_size = 0;
  Index characters = 0;

  [[nodiscard]] Index item_size() const {
    return character_size > 0 ? character_size * characters : byte_size(element);
  }
  /// Writes all elements in row-major order. Refuses strings.
  void decode_to(double* out) const;
};

/// Decodes an array of numbers one row at a time.
class NpyRows {
 public:
  /// `rows` is the length of the first axis, or 1 for an array with under two axes.
  NpyRows(const NpyArray& array, Index rows);
  void decode_row(Index row, double* out);

 private:
  const NpyArray& array_;
  Index columns_;
  /// In Fortran order: how far each element of a row lies from the first.
  std::vector<Index> offsets_;
  std::string gathered_;
};

inline bool is_npy(std::string_view bytes) { return bytes.starts_with("\x93NUMPY"); }
NpyArray parse_npy(std::string_view bytes);
/// Needs only the start of the file. `data` is whatever follows the header.
NpyArray parse_npy_header(std::string_view bytes);

}  // namespace kinkbound::io
