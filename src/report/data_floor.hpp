#pragma once

#include <string>
#include <string_view>

#include "kinkbound/data_floor.hpp"

namespace kinkbound::report {

std::string data_floor_text(std::string_view file, const Dataset& data,
                            const DataFloorOptions& options, const DataFloor& result);
std::string data_floor_json(std::string_view file, const Dataset& data,
                            const DataFloorOptions& options, const DataFloor& result);

}  // namespace kinkbound::report
