// Specs, cells and records as JSON, as the results file holds them. No line has its line break.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "kinkbound/sweep.hpp"

namespace kinkbound::sweeping {

/// Version 2 added tables, `law_test`, `form_limit` and `matching_upper`. Version 3 added
/// activations, and tables on the sphere.
inline constexpr int kResultsVersion = 3;
/// How every header, and every record, begins.
inline constexpr std::string_view kHeaderStart = R"({"format":"kinkbound-sweep",)";
inline constexpr std::string_view kRecordStart = R"({"samples":)";
inline constexpr size_t kMostSpecBytes = size_t{4} << 20;
inline constexpr size_t kMostRecordBytes = 4096;

nlohmann::ordered_json spec_fields(const SweepSpec& spec);
nlohmann::ordered_json record_fields(const SweepRecord& record);

std::string header_line(const SweepSpec& spec, int version);

struct Header {
  int version;
  /// Whether the spec has values that the header lacks.
  bool outgrown;
};

/// Throws InputError, naming the key that differs, unless `line` is a header for `spec`, or for
/// `spec` with shorter lists.
Header check_header(std::string_view line, const SweepSpec& spec);

/// Only this line says where a table lies, and where networks go.
std::string cell_line(const SweepCell& cell);
SweepCell parse_cell(std::string_view line);

/// The record's fields, and last a checksum of the text before it.
std::string record_line(const SweepRecord& record, int version = kResultsVersion);
SweepRecord parse_record(std::string_view line);

/// The name has a checksum of the cell and the error reached, so sweeps can share a folder, and a
/// training that ends elsewhere is never taken for this record's.
std::filesystem::path network_path(const std::string& folder, const SweepRecord& record);

}  // namespace kinkbound::sweeping
