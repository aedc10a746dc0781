// The reports of `construct`. `file` is where the network is saved, as the user gave it, or
// empty. `assumptions` are those made in reading the data.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kinkbound/construct.hpp"

namespace kinkbound::report {

/// As the command line spells it.
const char* construction_name(Construction::Kind kind);

std::string construct_text(std::string_view file, const Construction& built,
                           const std::vector<std::string>& assumptions = {});
std::string construct_json(std::string_view file, const Construction& built,
                           const std::vector<std::string>& assumptions = {});

}  // namespace kinkbound::report
