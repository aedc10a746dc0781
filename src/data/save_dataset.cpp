#include "data/save_dataset.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <charconv>
#include <string>

#include "formats/containers/file.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound {
namespace {

std::string dataset_csv(const Dataset& data) {
  // The longest double, and a separator.
  constexpr std::size_t kCellBytes = 25;
  std::string text;
  text.reserve(kCellBytes * (data.size() + 1) * (data.inputs.cols() + data.labels.cols()));
  for (Index column = 0; column < data.inputs.cols(); ++column) {
    text += fmt::format("x{},", column);
  }
  for (Index column = 0; column < data.labels.cols(); ++column) {
    text += data.labels.cols() == 1 ? "y," : fmt::format("y{},", column);
  }
  text.back() = '\n';
  std::array<char, kCellBytes> cell{};
  for (Index row = 0; row < data.size(); ++row) {
    for (const Matrix* table : {&data.inputs, &data.labels}) {
      for (Index column = 0; column < table->cols(); ++column) {
        text.append(
            cell.data(),
            std::to_chars(cell.data(), cell.data() + kCellBytes, (*table)(row, column)).ptr);
        text += ',';
      }
    }
    text.back() = '\n';
  }
  return text;
}

std::string dataset_npy(const Dataset& data) {
  constexpr std::size_t kHeaderBytes = 128;
  const Index columns = data.inputs.cols() + data.labels.cols();
  std::string bytes("\x93NUMPY\x01\x00", 8);
  bytes += {static_cast<char>(kHeaderBytes - 10), '\0'};
  bytes +=
      fmt::format("{{'descr': '{}f8', 'fortran_order': False, 'shape': ({}, {}), }}",
                  std::endian::native == std::endian::little ? '<' : '>', data.size(), columns);
  bytes.resize(kHeaderBytes - 1, ' ');
  bytes += '\n';
  bytes.reserve(kHeaderBytes + sizeof(double) * data.size() * columns);
  for (Index row = 0; row < data.size(); ++row) {
    for (const Matrix* table : {&data.inputs, &data.labels}) {
      bytes.append(reinterpret_cast<const char*>(&(*table)(row, 0)),
                   sizeof(double) * table->cols());
    }
  }
  return bytes;
}

}  // namespace

io::DatasetFormat io::dataset_format(const std::filesystem::path& path) {
  const std::string extension = lower_case(path.extension().string());
  require(extension == ".csv" || extension == ".npy",
          "{}: data is saved by its extension: end the name in .csv or .npy", path.string());
  return extension == ".csv" ? DatasetFormat::csv : DatasetFormat::npy;
}

void save_dataset(const Dataset& data, const std::filesystem::path& path) {
  const bool csv = io::dataset_format(path) == io::DatasetFormat::csv;
  validate(data);
  require(data.classes.empty(),
          "{}: labels that are words cannot be saved: clear the classes to save their indices",
          path.string());
  write_file_atomically(path, csv ? dataset_csv(data) : dataset_npy(data));
}

}  // namespace kinkbound
