// The reports of `diff`, and of `verify` on its certificates.
#pragma once

#include <string>
#include <string_view>

#include "kinkbound/diff.hpp"
#include "report/gate.hpp"
#include "report/html.hpp"

namespace kinkbound::report {

struct ComparedModel {
  /// The model's name as the user gave it.
  std::string_view file;
  const GraphModel& model;
};

struct DiffReport {
  ComparedModel first;
  ComparedModel second;
  const DiffResult& result;
  std::optional<Gate> gate;
  bool from_certificate = false;
};

std::string diff_text(const DiffReport& report);
std::string diff_json(const DiffReport& report);
Html diff_html(const DiffReport& report);

}  // namespace kinkbound::report
