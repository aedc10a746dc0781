// The reports of `diff`.
#pragma once

#include <string>
#include <string_view>

#include "kinkbound/diff.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound::report {

struct ComparedModel {
  /// The model's name as the user gave it.
  std::string_view file;
  GraphModel model;
};

std::string diff_text(const ComparedModel& first, const ComparedModel& second,
                      const DiffOptions& options, const DiffResult& result);
std::string diff_json(const ComparedModel& first, const ComparedModel& second,
                      const DiffOptions& options, const DiffResult& result);

}  // namespace kinkbound::report
