#include "data/table/table.hpp"

#include <array>
#include <utility>

#include "formats/containers/file.hpp"
#include "formats/containers/gzip.hpp"
#include "formats/containers/npz.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound {
namespace {

using Holds = io::TableRequest::Holds;

constexpr std::array<std::pair<std::string_view, const char*>, 5> kOtherTableFormats{
    {{"\x1f\x8b", "a gzip file inside a gzip file"},
     {"\xd0\xcf\x11\xe0", "an xls workbook"},
     {"PAR1\x15", "a Parquet file"},
     {"\x89HDF", "an HDF5 file"},
     {"MATLAB 5.0", "a MATLAB file"}}};

Dataset table_in_file(const std::filesystem::path& path, const io::TableRequest& request) {
  return parse_file(path, [&](std::string_view bytes) { return io::parse_table(bytes, request); });
}

}  // namespace

Dataset io::parse_table(std::string_view bytes, const TableRequest& request) {
  const std::string unpacked = is_gzip(bytes) ? gunzip(bytes) : "";
  bytes = is_gzip(bytes) ? std::string_view(unpacked) : bytes;
  if (is_zip(bytes)) {
    ZipArchive archive(bytes);
    require(is_npz(archive),
            "this is a zip archive, such as an xlsx file: save the table as CSV, npy or npz");
    return npz_table(archive, request);
  }
  if (is_npy(bytes)) {
    return array_table(parse_npy(bytes), request);
  }
  for (const auto& [signature, format] : kOtherTableFormats) {
    require(!bytes.starts_with(signature), "this is {}: save the table as CSV or npy", format);
  }
  return text_table(bytes, request);
}

io::NamedList io::read_list(const std::filesystem::path& path) {
  Dataset table = table_in_file(path, {.holds = Holds::points, .index_names_entries = true});
  if (table.inputs.cols() == 1) {
    table.input_names.clear();  // a title
  }
  require(table.input_names.empty() || table.inputs.rows() == 1,
          "{} has {} rows below its names, but a list is one row or one column", path.string(),
          table.inputs.rows());
  return {Eigen::Map<const Vector>(table.inputs.data(), table.inputs.size()),
          std::move(table.input_names)};
}

Dataset read_dataset(const std::filesystem::path& path, const DataOptions& options) {
  if (!options.labels) {
    return table_in_file(path, {.holds = Holds::both, .label = options.label});
  }
  Dataset data = table_in_file(path, {.holds = Holds::inputs});
  Dataset labels = table_in_file(
      *options.labels, {.holds = Holds::labels, .label = options.label, .rows = data.size()});
  require(labels.labels.rows() == data.size(),
          "{} has {} rows, but {} has {}: give one row of labels for each row of inputs",
          path.string(), data.size(), options.labels->string(), labels.labels.rows());
  data.labels = std::move(labels.labels);
  data.classes = std::move(labels.classes);
  data.label_names = std::move(labels.label_names);
  for (const std::string& assumption : labels.assumptions) {
    data.assumptions.push_back("In the file of labels: " + assumption);
  }
  return data;
}

Dataset io::read_points(const std::filesystem::path& path) {
  return table_in_file(path, {.holds = Holds::points});
}

Matrix read_matrix(const std::filesystem::path& path) { return io::read_points(path).inputs; }

}  // namespace kinkbound
