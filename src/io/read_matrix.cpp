#include "io/csv.hpp"
#include "io/file.hpp"
#include "io/npy.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound {
namespace {

Matrix npy_matrix(const io::NpyArray& array) {
  const Index count = io::element_count(array.shape);
  require(count > 0, "the array of shape {} is empty", io::shape_text(array.shape));
  const Index rows = array.shape.size() < 2 ? 1 : array.shape[0];
  Matrix matrix(rows, count / rows);
  array.decode_to(matrix.data());
  io::require_finite_values({matrix.data(), static_cast<size_t>(count)}, "the array");
  return matrix;
}

}  // namespace

Matrix read_matrix(const std::filesystem::path& path) {
  return parse_file(path, [](std::string_view bytes) {
    return io::is_npy(bytes) ? npy_matrix(io::parse_npy(bytes)) : io::parse_numeric_csv(bytes);
  });
}

}  // namespace kinkbound
