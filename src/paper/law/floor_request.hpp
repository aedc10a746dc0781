// What `law_floor` and `plan` share: checking a request, and answering it within a range.
#pragma once

#include <cstdint>

#include "paper/law/claim.hpp"

namespace kinkbound::law {

inline constexpr std::int64_t kLargestCount = 1'000'000'000'000;
inline constexpr size_t kMostHiddenLayers = 1000;
inline constexpr double kLargestLayerNorm = 1e100;
/// A measured error is rounded up to a multiple of one over this.
inline constexpr double kErrorGridSteps = 1e4;

/// The breakpoints at which the slope changes.
std::int64_t kinks_per_unit(const Activation& activation);

/// Throws InputError for options out of range.
void validate_request(const FloorOptions& options);

/// `law_floor`, with the search for a floor from kinks confined to `range`.
FloorResult floor_within(const FloorOptions& options, FloorRange range);

/// Test P for a valid setting. None if it does not apply, or rules nothing out.
std::optional<double> any_function_floor(const LawSetting& setting);

}  // namespace kinkbound::law
