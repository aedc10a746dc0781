// The reports of `range` and `sensitivity`, and of `verify` on their certificates.
#pragma once

#include "kinkbound/io.hpp"
#include "kinkbound/values.hpp"
#include "report/gate.hpp"
#include "report/html.hpp"

namespace kinkbound::report {

/// How a search ended.
struct SearchEnd {
  Status status;
  double seconds;
  std::int64_t nodes = 0;
};

struct RangeReport {
  /// The model's name as the user gave it.
  std::string_view file;
  const GraphModel& model;
  const OutputRanges& ranges;
  /// None for a certificate.
  std::optional<SearchEnd> search;
  std::optional<Gate> gate;
};
std::string range_text(const RangeReport& report);
std::string range_json(const RangeReport& report);
Html range_html(const RangeReport& report);

struct SensitivityReport {
  std::string_view file;
  const GraphModel& model;
  const Sensitivity& changes;
  std::optional<SearchEnd> search;
  std::optional<Gate> gate;
};
std::string sensitivity_text(const SensitivityReport& report);
std::string sensitivity_json(const SensitivityReport& report);
Html sensitivity_html(const SensitivityReport& report);

}  // namespace kinkbound::report
