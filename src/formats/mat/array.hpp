// The values in a MATLAB file, whatever its level.
#pragma once

#include <cstdint>
#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "lower/elements.hpp"

namespace kinkbound::io {

constexpr size_t kMaxMatArrays = size_t{1} << 20U;
constexpr size_t kMaxMatName = 255;

/// Numbers that are still in the bytes of the file.
struct MatNumbers {
  std::string_view bytes;
  Element element = Element::u8;
  bool big_endian = false;

  [[nodiscard]] Index size() const { return std::ssize(bytes) / byte_size(element); }
  [[nodiscard]] double operator[](Index position) const;
};

struct MatArray {
  enum class Kind : std::uint8_t { empty, dense, sparse, text, cell, structure, unread };

  Kind kind = Kind::empty;
  /// A variable's or a field's name.
  std::string_view name;
  Shape shape;
  /// The entries in column-major order, or the nonzero ones of a sparse matrix.
  MatNumbers numbers;
  /// A cell's entries; a struct's fields, element by element; a sparse matrix's row numbers and
  /// column starts.
  std::vector<MatArray> items;
  /// For messages: "a cell array", "complex".
  const char* description = "empty";

  [[nodiscard]] bool is_numeric() const { return kind == Kind::dense || kind == Kind::sparse; }
  /// Writes all entries of a numeric array in row-major order.
  void decode_to(double* out) const;
  /// The rows of a text, without their padding. Characters beyond ASCII become '?'.
  [[nodiscard]] std::vector<std::string> lines() const;
};

/// Points into the bytes that were parsed, and into `unpacked`.
struct MatFile {
  std::vector<MatArray> variables;
  std::list<std::string> unpacked;
};

bool is_mat_level4(std::string_view bytes);
MatFile parse_mat_level4(std::string_view bytes);

/// These two also take version 7.3, which has the same header.
bool is_mat_level5(std::string_view bytes);
MatFile parse_mat_level5(std::string_view bytes);
MatFile parse_mat_version73(std::string_view bytes);

}  // namespace kinkbound::io
