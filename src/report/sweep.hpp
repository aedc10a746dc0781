// The reports of `sweep`. `file` is the results file, as the user gave it.
#pragma once

#include <string>
#include <string_view>

#include "kinkbound/sweep.hpp"
#include "report/html.hpp"

namespace kinkbound::report {

std::string sweep_text(std::string_view file, const SweepResult& result);
std::string sweep_json(std::string_view file, const SweepResult& result);
/// A header, and one row for each finished cell.
std::string sweep_csv(const SweepResult& result);
/// The content for `html_page` or `html_fragment`.
Html sweep_html(std::string_view file, const SweepResult& result);

}  // namespace kinkbound::report
