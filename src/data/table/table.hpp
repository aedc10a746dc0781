// One file's table, whatever its format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "formats/containers/npy.hpp"
#include "formats/containers/zip.hpp"
#include "kinkbound/dataset.hpp"

namespace kinkbound::io {

constexpr Index kMaxTableColumns = Index{1} << 22;

struct TableRequest {
  enum class Holds : std::uint8_t {
    points,  ///< Only inputs, and a one-dimensional array is one row.
    inputs,
    labels,
    both,
  };
  Holds holds = Holds::both;
  /// As DataOptions::label.
  std::vector<std::string> label{};
  /// For a file of labels: the rows of inputs, which can tell a header from a first label.
  Index rows = 0;
  /// One column beside an index of words, as pandas saves a Series, is one row with those names.
  bool index_names_entries = false;
};

/// Tells the format from the bytes. Fills only the parts of the Dataset that the file holds.
/// Throws InputError.
Dataset parse_table(std::string_view bytes, const TableRequest& request);

/// As read_matrix, with the columns' names.
Dataset read_points(const std::filesystem::path& path);

struct NamedList {
  Vector values;
  /// One for each value, or none.
  std::vector<std::string> names;
};
/// All the numbers of a table, row by row.
NamedList read_list(const std::filesystem::path& path);

Dataset text_table(std::string_view bytes, const TableRequest& request);
Dataset array_table(const NpyArray& array, const TableRequest& request);
Dataset npz_table(ZipArchive& archive, const TableRequest& request);

}  // namespace kinkbound::io
