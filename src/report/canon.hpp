#pragma once

#include <string>
#include <string_view>

#include "kinkbound/canon.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound::report {

const char* fate_name(UnitFate fate);

/// `saved` is the file that the result went to, or empty.
std::string canon_text(std::string_view file, const GraphModel& model, const CanonOptions& options,
                       const CanonResult& result, std::string_view saved);
std::string canon_json(std::string_view file, const GraphModel& model, const CanonOptions& options,
                       const CanonResult& result, std::string_view saved);

}  // namespace kinkbound::report
