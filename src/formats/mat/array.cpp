#include "formats/mat/array.hpp"

#include <algorithm>
#include <array>

#include "formats/containers/file.hpp"
#include "formats/containers/npy.hpp"

namespace kinkbound::io {
namespace {

void decode_sparse_mat(const MatArray& matrix, double* out) {
  const MatNumbers& rows = matrix.items[0].numbers;
  const MatNumbers& starts = matrix.items[1].numbers;
  const Index columns = matrix.shape[1];
  const auto check = [](bool sound) {
    require(sound, "the MATLAB file is damaged: a sparse matrix has wrong indices");
  };
  check(starts.size() == columns + 1 && starts[0] == 0);
  std::fill_n(out, element_count(matrix.shape), 0.0);
  for (Index column = 0; column < columns; ++column) {
    const auto begin = static_cast<Index>(starts[column]);
    const auto end = static_cast<Index>(starts[column + 1]);
    check(begin <= end && end <= std::min(rows.size(), matrix.numbers.size()));
    for (Index entry = begin; entry < end; ++entry) {
      const auto row = static_cast<Index>(rows[entry]);
      check(row >= 0 && row < matrix.shape[0] && out[row * columns + column] == 0);
      out[row * columns + column] = matrix.numbers[entry];
    }
  }
}

}  // namespace

double MatNumbers::operator[](Index position) const {
  const auto size = static_cast<size_t>(byte_size(element));
  std::array<char, sizeof(double)> stored{};
  bytes.copy(stored.data(), size, position * size);
  if (big_endian) {
    std::reverse(stored.data(), stored.data() + size);
  }
  double value = 0;
  decode(element, {stored.data(), size}, &value);
  return value;
}

void MatArray::decode_to(double* out) const {
  if (kind == Kind::sparse) {
    decode_sparse_mat(*this, out);
    return;
  }
  const NpyArray same{.shape = shape,
                      .element = numbers.element,
                      .big_endian = numbers.big_endian,
                      .fortran_order = true,
                      .data = numbers.bytes};
  same.decode_to(out);
}

std::vector<std::string> MatArray::lines() const {
  std::vector<std::string> rows(numbers.size() / shape.back());
  for (Index position = 0; position < numbers.size(); ++position) {
    const double code = numbers[position];
    rows[position % rows.size()] += code >= 0 && code < 128 ? static_cast<char>(code) : '?';
  }
  for (std::string& row : rows) {
    row.erase(row.find_last_not_of(std::string_view(" \0", 2)) + 1);
  }
  return rows;
}

}  // namespace kinkbound::io
