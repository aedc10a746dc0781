// Specs, cells and records as JSON, as the results file holds them. No line has its line break.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "kinkbound/sweep.hpp"

namespace kinkbound::sweeping {

/// Version 2 added tables, and the last three members of a record.
inline constexpr int kResultsVersion = 2;
/// How every header, and every record, begins.
inline constexpr std::string_view kHeaderStart = R"({"format":"kinkbound-sweep",)";
inline constexpr std::string_view kRecordStart = R"({"samples":)";
inline constexpr size_t kMostSpecBytes = size_t{4} << 20;
inline constexpr size_t kMostRecordBytes = 4096;

nlohmann::ordered_json spec_fields(const SweepSpec& spec);
nlohmann::ordered_json record_fields(const SweepRecord& record);

std::string header_line(const SweepSpec& spec, int version);
/// Returns the version. Throws InputError, naming the key that differs, unless `line` is a header
/// for `spec`.
int check_header(std::string_view line, const SweepSpec& spec);

/// Only this line says where a table lies.
std::string cell_line(const SweepCell& cell);
SweepCell parse_cell(std::string_view line);

/// The record's fields, and last a checksum of the text before it.
std::string record_line(const SweepRecord& record);
SweepRecord parse_record(std::string_view line);

}  // namespace kinkbound::sweeping
