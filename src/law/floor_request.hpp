// What `law_floor` and `plan` share: checking a request, and answering it within a range.
#pragma once

#include <cstdint>

#include "law/kink_floor.hpp"

namespace kinkbound::law {

inline constexpr std::int64_t kLargestCount = 1'000'000'000'000;

/// The breakpoints at which the slope changes.
std::int64_t kinks_per_unit(const Activation& activation);

/// Throws InputError for options out of range.
void validate_request(const FloorOptions& options);

/// `law_floor`, with the search for a floor from kinks confined to `range`.
FloorResult floor_within(const FloorOptions& options, FloorRange range);

}  // namespace kinkbound::law
