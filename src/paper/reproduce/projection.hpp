#pragma once

#include "kinkbound/dataset.hpp"

namespace kinkbound::reproduction {

/// The least constant on the sphere of a function that fits the signs of `data` exactly and sees
/// only the `count` coordinates from `first` on. It needs count < d.
double forced_slope(const Dataset& data, Index first, Index count);

}  // namespace kinkbound::reproduction
