// Where to split a region whose relaxation is too loose. Strong branching, learnt clauses, and
// triangle and pair cuts are left out: none saved the time that it cost.
#pragma once

#include <optional>

#include "certify/ridge/relaxation.hpp"

namespace kinkbound {

/// The cut that halves what is left of a ridge's profile, if anything is left to halve.
std::optional<proof::Split> split_of_ridge(const proof::Region& region, Index ridge);

/// The side of a kink split on which the ridge is steeper.
int steeper_side(const RidgeForm& form, const proof::Split& split);

/// Halves the input box where that promises more than a cut through any one ridge.
std::optional<proof::Split> profitable_box_split(const proof::Region& region,
                                                 const Relaxation& relaxation);

/// Halves the box's longest side, unless it is tiny.
std::optional<proof::Split> longest_side_split(const proof::Region& region);

}  // namespace kinkbound
