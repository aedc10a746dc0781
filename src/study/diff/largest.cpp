#include "study/diff/largest.hpp"

#include <algorithm>
#include <cmath>

#include "proof/diff/cover.hpp"
#include "proof/rounding.hpp"

namespace kinkbound::study {
namespace {

constexpr Index kMostSplitInputs = 16;
constexpr Index kMostBoxEntries = Index{1} << 23;
constexpr Index kFirstReview = 512;
/// The share of log(upper / lower) that doubling the number of boxes must remove.
constexpr double kLeastGain = 0.02;

}  // namespace

double bound_largest(const Difference& difference, const Question& checked, double gap,
                     PointSearch& search, const std::function<bool()>& stop) {
  const proof::ValueBound bound(difference.network, checked, difference.pairs);
  const double whole = bound.on(search.cell(), true);
  const Index moving = (search.cell().radii.array() > 0).count();
  if (moving > kMostSplitInputs || std::isinf(whole)) {
    return whole;
  }
  proof::BoxCover cover(bound, difference.network, checked.domain);
  const auto upper = [&] { return std::min(whole, cover.upper()); };
  const auto lower = [&] { return search.value().size.low; };
  double reviewed_gap = proof::kUnproved;
  Index review = kFirstReview / 4;
  while (upper() > lower() * (1 + gap) && !stop() &&
         cover.boxes() * difference.network.inputs() < kMostBoxEntries) {
    Matrix centers = cover.split_worst();
    if (cover.boxes() >= review) {
      search.polish(std::move(centers), 0.02);
      const double open_gap = std::log(cover.upper()) - std::log(lower());
      if (review >= kFirstReview && !(open_gap < (1 - kLeastGain) * reviewed_gap)) {
        break;
      }
      reviewed_gap = open_gap;
      review *= 2;
    }
  }
  return upper();
}

}  // namespace kinkbound::study
