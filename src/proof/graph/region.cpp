#include "proof/graph/region.hpp"

#include <cmath>
#include "proof/arithmetic/extremes.hpp"

namespace kinkbound::proof {

// A chart scales all values by w, which keeps only their signs, so its cuts must be at 0. With
// activations that do not scale with w, only the chart in which w is 1 has cuts.
bool GraphRegion::allows(const Split& split) const {
  switch (split.kind) {
    case Split::Kind::level:
      return split.index >= 0 && split.index < problem_.units() && std::isfinite(split.value) &&
             (!in_chart() || pivot() == input_count() ||
              (problem_.homogeneous && split.value == 0));
    case Split::Kind::slice:
      return slices_.first < split.index && split.index < slices_.last;
    case Split::Kind::chart:
      return allows_box_split(split) && std::ranges::all_of(cuts_, [&](const UnitCut& cut) {
               return problem_.homogeneous && cut.level == 0;
             });
    default:
      return allows_box_split(split);
  }
}

void GraphRegion::enter(const Split& split, int side) {
  if (!split.skips_ranges) {
    ranges();
  }
  const bool keeps = tightened_ && !split.skips_ranges;
  steps_.push_back({split, slices_, keeps});
  inherited_ += keeps ? 1 : 0;
  tightened_ = false;
  if (split.kind == Split::Kind::slice) {
    (side == 0 ? slices_.last : slices_.first) = split.index;
    return;
  }
  ++narrowings_;
  if (splits_box(split)) {
    enter_box(split, side);
  } else {
    cuts_.push_back({split.index, split.value, side});
  }
}

void GraphRegion::leave() {
  const Step& step = steps_.back();
  inherited_ -= step.kept_ranges ? 1 : 0;
  tightened_ = step.kept_ranges;
  slices_ = step.slices;
  narrowings_ -= step.split.kind == Split::Kind::slice ? 0 : 1;
  if (splits_box(step.split)) {
    leave_box();
  } else if (step.split.kind == Split::Kind::level) {
    cuts_.pop_back();
  }
  steps_.pop_back();
}

const Ranges& GraphRegion::ranges() {
  if (inherited_ > 0 && levels_[inherited_ - 1].narrowings == narrowings_) {
    return levels_[inherited_ - 1].ranges;
  }
  levels_.resize(larger(levels_.size(), inherited_ + 1));
  Level& level = levels_[inherited_];
  if (!tightened_) {
    if (inherited_ > 0) {
      level.ranges = levels_[inherited_ - 1].ranges;
    } else {
      level.ranges = {};
    }
    level.narrowings = narrowings_;
    finder_.tighten(level.ranges, *this, cuts_);
    tightened_ = true;
  }
  return level.ranges;
}

const Ranges* GraphRegion::inherited_ranges() const {
  return inherited_ > 0 && levels_[inherited_ - 1].ranges.boxed == has_boxed_ranges(problem_, *this)
             ? &levels_[inherited_ - 1].ranges
             : nullptr;
}

void GraphRegion::adopt_root_ranges(const Ranges& ranges) {
  levels_[0] = {ranges, 0};
  tightened_ = true;
}

std::int64_t GraphRegion::path_bytes() const {
  const size_t level =
      problem_.units() * sizeof(UnitBounds) + problem_.first_value.back() * sizeof(double);
  return static_cast<std::int64_t>(inherited_ > 0 ? (inherited_ - 1) * level : 0);
}

}  // namespace kinkbound::proof
