#include "formats/weights/numbered_layers.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "formats/containers/file.hpp"

namespace kinkbound::io {

LayerRange requested_layers(size_t count, const ModelRequest& request, Notes& notes) {
  require(count > 0, "the network has no layers");
  const std::string pairs =
      count <= 2 ? "1,2" : fmt::format("1,2 {} {},{}", count == 3 ? "or" : "to", count - 1, count);
  const std::vector<std::string>& chosen = request.layers;
  if (chosen.empty()) {
    require(count <= 2 || !request.two_layers, "{}: pick two neighbouring layers with `layers` {}",
            not_two_layers(static_cast<Index>(count) - 1), pairs);
    return {0, count};
  }
  for (size_t first = 0; first + chosen.size() <= count; ++first) {
    size_t end = first;
    if (!std::ranges::all_of(chosen, [&](const auto& n) { return n == std::to_string(++end); })) {
      continue;
    }
    if (chosen.size() < count) {
      const std::string block = fmt::format("layers {} {} {} of {}", first + 1,
                                            chosen.size() == 2 ? "and" : "to", end, count);
      notes.assume(fmt::format(
          "only {} are read, with no activation after the last: results are not those of the "
          "whole network",
          block));
      notes.guess(block + " alone", "leave out `layers`");
    }
    return {first, end};
  }
  refuse("`layers` is {}, but must be neighbouring layers of the {}, counted from 1: {}",
         in_quotes(fmt::format("{}", fmt::join(chosen, ","))), count, pairs);
}

}  // namespace kinkbound::io
