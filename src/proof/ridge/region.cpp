#include "proof/ridge/region.hpp"

#include <algorithm>
#include <cmath>

#include "proof/arithmetic/rounding.hpp"

namespace kinkbound::proof {
namespace {

/// Encloses threshold * w.
Interval threshold_range(const Rounded& threshold, const Interval& w) {
  const double low = below(threshold.near - threshold.error);
  const double high = above(threshold.near + threshold.error);
  if (std::isinf(threshold.error)) {
    return kWholeLine;
  }
  return {below(low * (low > 0 ? w.low : w.high)), above(high * (high > 0 ? w.high : w.low))};
}

/// Encloses numerator / w, for w >= 0.
Interval quotient_range(const Interval& numerator, const Interval& w) {
  const auto upper = [&](double top) {
    if (top > 0 && w.low == 0) {
      return kUnproved;
    }
    return above(top / (top > 0 ? w.low : w.high));
  };
  return {-upper(-numerator.low), upper(numerator.high)};
}

}  // namespace

Region::Region(const RidgeForm& form) : InputRegion(form.domain, form.input_count()), form_(form) {
  for (Index j = 0; j < form.size(); ++j) {
    RidgeState state{};
    state.last = static_cast<std::int32_t>(form.ridges[j].thresholds.size());
    state.reach = form.ridges[j].smooth ? range_on_domain(j) : kWholeLine;
    ridges_.push_back(with_slopes(j, state));
  }
}

bool Region::allows(const Split& split) const {
  const bool names_ridge = split.index >= 0 && split.index < form_.size();
  switch (split.kind) {
    case Split::Kind::kink:
      return names_ridge && ridges_[split.index].first <= split.kink &&
             split.kink < ridges_[split.index].last;
    case Split::Kind::level:
      return names_ridge && form_.ridges[split.index].smooth &&
             strictly_inside(split.value, ridges_[split.index].reach);
    default:
      return allows_box_split(split);
  }
}

void Region::enter(const Split& split, int side) {
  ++stamp_;
  steps_.push_back({split, trail_.size()});
  if (!splits_box(split)) {
    cut_ridge(split, side);
    return;
  }
  enter_box(split, side);
  if (boxed()) {
    tighten_by_box();
  }
}

void Region::leave() {
  ++stamp_;
  const Step& step = steps_.back();
  for (; trail_.size() > step.trail_size; trail_.pop_back()) {
    ridges_[trail_.back().first] = trail_.back().second;
  }
  if (splits_box(step.split)) {
    leave_box();
  } else {
    cuts_.pop_back();
  }
  steps_.pop_back();
}

void Region::cut_ridge(const Split& split, int side) {
  RidgeState state = ridges_[split.index];
  if (split.kind == Split::Kind::level) {
    state.reach = state.reach.side_of(split.value, side);
  } else if (side == 0) {
    state.last = split.kink;
  } else {
    state.first = split.kink + 1;
  }
  set_state(split.index, state);
  cuts_.push_back({split, side == 0 ? -1.0 : 1.0});
}

void Region::tighten_by_box() {
  for (Index j = 0; j < form_.size(); ++j) {
    const Ridge& ridge = form_.ridges[j];
    if (!ridge.smooth && ridges_[j].first == ridges_[j].last) {
      continue;
    }
    RidgeState state = ridges_[j];
    const Interval range = range_on_box(j);
    if (ridge.smooth) {
      // If the two ranges are disjoint the region is empty, and any slope will do.
      const Interval reach = quotient_range(range, box().back());
      state.reach = {std::clamp(reach.low, state.reach.low, state.reach.high),
                     std::clamp(reach.high, state.reach.low, state.reach.high)};
    }
    while (state.first < state.last &&
           range.low >= threshold_range(ridge.thresholds[state.first], box().back()).high) {
      ++state.first;
    }
    while (state.first < state.last &&
           range.high <= threshold_range(ridge.thresholds[state.last - 1], box().back()).low) {
      --state.last;
    }
    if (ridge.smooth || state.first != ridges_[j].first || state.last != ridges_[j].last) {
      set_state(j, state);
    }
  }
}

void Region::set_state(Index ridge, RidgeState state) {
  trail_.emplace_back(ridge, ridges_[ridge]);
  ridges_[ridge] = with_slopes(ridge, state);
}

RidgeState Region::with_slopes(Index ridge, RidgeState state) const {
  const Ridge& profile = form_.ridges[ridge];
  if (!profile.smooth) {
    const auto [least, greatest] = std::minmax_element(profile.slopes.begin() + state.first,
                                                       profile.slopes.begin() + state.last + 1);
    state.slope = {*least, *greatest};
    return state;
  }
  const Interval bias = threshold_range(profile.bias, {1, 1});
  const Interval range =
      slope_range(*profile.smooth, {below(below(state.reach.low * profile.gain) + bias.low),
                                    above(above(state.reach.high * profile.gain) + bias.high)});
  state.slope = range;
  if (ridge < std::ssize(ridges_)) {
    // Never wider than before, so that the root's slopes bound every rounding error below it.
    const Interval& before = ridges_[ridge].slope;
    state.slope = {std::clamp(range.low, before.low, before.high),
                   std::clamp(range.high, before.low, before.high)};
  }
  return state;
}

Interval Region::range_on_box(Index ridge) const {
  const double* row = &form_.rows(ridge, 0);
  double low = 0;
  double high = 0;
  double size = 0;
  for (Index k = 0; k < form_.input_count(); ++k) {
    const double one = row[k] * box()[k].low;
    const double other = row[k] * box()[k].high;
    low += smaller(one, other);
    high += larger(one, other);
    size += larger(std::abs(one), std::abs(other));
  }
  const double error = chain_error(form_.input_count()) * size + kUnderflow;
  return {low - error, high + error};
}

Interval Region::range_on_domain(Index ridge) const {
  const Domain& domain = form_.domain;
  if (domain.kind() == Domain::Kind::all || domain.kind() == Domain::Kind::box) {
    return boxed() ? range_on_box(ridge) : kWholeLine;
  }
  const double* row = &form_.rows(ridge, 0);
  const Rational middle = exact_dot(row, domain.center().data(), form_.input_count());
  const double radius = above(domain.radius() * norm_above(row, form_.input_count()));
  return {below(round_down(middle) - radius), above(round_up(middle) + radius)};
}

bool Region::has_constraint(Index number) const {
  return number < face_count() ? has_face(number) : number < constraint_count();
}

double Region::constraint(Index number, double* g) const {
  const Index last = form_.input_count();
  if (number >= face_count()) {
    const auto& [split, sign] = cuts_[number - face_count()];
    const double* row = &form_.rows(split.index, 0);
    for (Index k = 0; k < last; ++k) {
      g[k] = sign * row[k];
    }
    if (split.kind == Split::Kind::level) {
      g[last] = -sign * split.value;
      return 0;
    }
    const Rounded& threshold = form_.ridges[split.index].thresholds[split.kink];
    g[last] = -sign * threshold.near;
    return threshold.error;
  }
  face(number, g);
  return 0;
}

Rational Region::exact_last_entry(Index number) const {
  if (number >= face_count()) {
    const auto& [split, sign] = cuts_[number - face_count()];
    if (split.kind == Split::Kind::kink) {
      return -sign * form_.ridges[split.index].thresholds[split.kink].exact;
    }
  }
  std::vector<double> g(box().size());
  constraint(number, g.data());
  return {g.back()};
}

}  // namespace kinkbound::proof
