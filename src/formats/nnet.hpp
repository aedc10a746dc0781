// The NNet text format of fully connected ReLU networks.
#pragma once

#include <string_view>

#include "lower/request.hpp"

namespace kinkbound::io {

bool is_nnet(std::string_view bytes);
GraphModel parse_nnet(std::string_view bytes, const ModelRequest& request);

}  // namespace kinkbound::io
