// The NNet text format of fully connected ReLU networks.
#pragma once

#include <string_view>

#include "kinkbound/io.hpp"

namespace kinkbound::io {

bool is_nnet(std::string_view bytes);
Model parse_nnet(std::string_view bytes, const ReadOptions& options);

}  // namespace kinkbound::io
