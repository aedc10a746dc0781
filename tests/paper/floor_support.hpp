#pragma once

#include <limits>

#include "kinkbound/floor.hpp"

namespace kinkbound::support {

inline FloorOptions kinked(std::int64_t samples, std::int64_t dim, std::int64_t kinks,
                           double mse = 0) {
  FloorOptions options;
  options.setting.samples = samples;
  options.setting.dim = dim;
  options.setting.mse = mse;
  options.kinks = kinks;
  return options;
}

inline FloorOptions layered(std::int64_t samples, std::int64_t dim, std::int64_t width,
                            const char* activation = "relu") {
  FloorOptions options = kinked(samples, dim, 0);
  options.kinks.reset();
  options.width = width;
  options.activation = Activation::named(activation);
  return options;
}

/// Infinite where no fit is possible, and -1 where a hypothesis fails.
inline double floor_of(const FloorOptions& options) {
  const FloorResult result = law_floor(options);
  return result.fit_possible ? result.floor.value_or(-1) : std::numeric_limits<double>::infinity();
}

}  // namespace kinkbound::support
