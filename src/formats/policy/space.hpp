// The spaces of gym and gymnasium, and NumPy's arrays, from their pickles.
#pragma once

#include <string>
#include <vector>

#include "formats/torch/pickle.hpp"
#include "lower/elements.hpp"

namespace kinkbound::io::policy {

constexpr size_t kMostSpaceParts = 1024;

struct PickledArray {
  Shape shape;
  Element element;
  /// In row-major order.
  std::vector<double> values;
};

/// These throw an InputError that names `what`, also for null.
PickledArray pickled_array(const Pickled* array, std::string_view what);
/// Python's or NumPy's.
double pickled_number(const Pickled* number, std::string_view what);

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
  /// How many inputs each part gives a policy. 0 unless it is a Box or Discrete.
  std::vector<Index> sizes{};
};

/// Throws InputError.
Space space_of(const Pickle& pickle, const Pickled& whole);

}  // namespace kinkbound::io::policy
