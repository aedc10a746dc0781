// The bracket on the largest difference of two networks.
#pragma once

#include "kinkbound/diff.hpp"
#include "study/diff/network.hpp"
#include "study/diff/search.hpp"

namespace kinkbound::study {

/// An upper bound on the norm of the difference on a bounded domain: one relaxation, and in low
/// dimension a splitting of boxes, which also gives `search` new points. It ends at `gap`, when
/// doubling the work no longer pays, or when `stop` says so.
double bound_largest(const Difference& difference, const Question& checked, double gap,
                     PointSearch& search, const std::function<bool()>& stop);

}  // namespace kinkbound::study
