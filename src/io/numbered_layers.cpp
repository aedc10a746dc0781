#include "io/numbered_layers.hpp"

#include "io/file.hpp"

namespace kinkbound::io {

size_t hidden_layer_among(size_t count, const ReadOptions& options,
                          std::vector<std::string>& assumptions) {
  require(count >= 2, "the network has 0 hidden layers, but a two-layer network has one");
  const std::string pairs =
      count == 2 ? "1,2" : fmt::format("1,2 {} {},{}", count == 3 ? "or" : "to", count - 1, count);
  if (!options.layers) {
    require(count == 2,
            "the network has {} hidden layers, but a two-layer network has one: pick two "
            "neighbouring layers with --layers {}",
            count - 1, pairs);
    return 0;
  }
  const auto& [first, second] = *options.layers;
  for (size_t layer = 1; layer < count; ++layer) {
    if (first != std::to_string(layer) || second != std::to_string(layer + 1)) {
      continue;
    }
    if (count > 2) {
      assumptions.push_back(fmt::format(
          "only layers {} and {} of {} are read, with no activation after the second: results "
          "are not those of the whole network",
          first, second, count));
    }
    return layer - 1;
  }
  refuse("--layers is {}, but must be two neighbouring layers, counted from 1: {}",
         in_quotes(first + "," + second), pairs);
}

}  // namespace kinkbound::io
