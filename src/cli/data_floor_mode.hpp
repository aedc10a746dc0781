// The part of `floor` that reads a data set.
#pragma once

#include "cli/command.hpp"

namespace kinkbound::cli {

/// The command declares --mse itself.
OptionGroup data_floor_options();
Exit run_data_floor(const Arguments& arguments);

}  // namespace kinkbound::cli
