// The reports of `sample`. `file` is where the data is saved, as the user gave it.
#pragma once

#include <string>
#include <string_view>

#include "kinkbound/sample.hpp"

namespace kinkbound::report {

std::string sample_text(std::string_view file, const SampleOptions& options, const Dataset& data);
std::string sample_json(std::string_view file, const SampleOptions& options, const Dataset& data);

}  // namespace kinkbound::report
