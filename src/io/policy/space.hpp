// The spaces of gym and gymnasium, from their pickles.
#pragma once

#include <string>
#include <vector>

#include "io/elements.hpp"
#include "io/torch/pickle.hpp"

namespace kinkbound::io::policy {

struct Space {
  /// Box, Discrete, Dict and so on.
  std::string type;
  /// The rest is for a Box.
  Shape shape{};
  std::vector<double> low{};
  std::vector<double> high{};
  /// Three axes of bytes from 0 to 255, which stable-baselines3 takes for an image.
  bool image = false;
  /// For a Dict: its keys in order, and whether any part is an image.
  std::vector<std::string> keys{};
};

/// Throws InputError.
Space space_from(const Pickle& pickle);

}  // namespace kinkbound::io::policy
