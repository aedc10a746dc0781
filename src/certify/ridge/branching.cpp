#include "certify/ridge/branching.hpp"

#include <algorithm>
#include <array>

#include "certify/ridge/cell.hpp"
#include "certify/splitting.hpp"

namespace kinkbound {
namespace {

using proof::Split;

constexpr Index kMostBoxInputs = 16;

double level_to_cut(const Ridge& ridge, const proof::Interval& reach) {
  const double middle = proof::bending_middle(
      {reach.low * ridge.gain + ridge.bias.near, reach.high * ridge.gain + ridge.bias.near});
  return (middle - ridge.bias.near) / ridge.gain;
}

/// How much the ridge's kink moves with the homogeneous coordinate w.
double pull_of_w(const proof::Region& region, Index ridge) {
  const Ridge& profile = region.form().ridges[ridge];
  if (profile.smooth) {
    return (std::abs(profile.bias.near) + 1) / profile.gain;
  }
  return std::abs(profile.thresholds[region.ridges()[ridge].first].near);
}

}  // namespace

std::optional<Split> split_of_ridge(const proof::Region& region, Index ridge) {
  const proof::RidgeState& state = region.ridges()[ridge];
  const Ridge& profile = region.form().ridges[ridge];
  Split split{0, static_cast<std::int32_t>(ridge), (state.first + state.last - 1) / 2};
  if (profile.smooth) {
    if (state.half_range() < kSmallestSplitShare) {
      return std::nullopt;
    }
    split.kind = Split::Kind::level;
    split.value = level_to_cut(profile, state.reach);
  }
  return region.allows(split) ? std::optional(split) : std::nullopt;
}

int steeper_side(const RidgeForm& form, const Split& split) {
  const std::vector<double>& slopes = form.ridges[split.index].slopes;
  return slopes[split.kink + 1] > slopes[split.kink] ? 1 : 0;
}

std::optional<Split> profitable_box_split(const proof::Region& region,
                                          const Relaxation& relaxation) {
  const RidgeForm& form = region.form();
  const Index inputs = form.input_count();
  const std::span<const Index> free = relaxation.free_ridges();
  if (inputs > kMostBoxInputs || (form.kinks && region.constraint_count() > region.face_count())) {
    return std::nullopt;
  }
  // No box, however small, is free of kinks that meet in a point.
  const Index round = 2 * inputs;
  if (region.boxed() && region.depth() >= round + region.charts_passed() &&
      8 * region.recent_changes(round) < std::ssize(free)) {
    return std::nullopt;
  }
  double total = 0;
  double largest = 0;
  for (Index i = 0; i < std::ssize(free); ++i) {
    total += relaxation.score(i);
    largest = std::max<double>(largest, relaxation.score(i));
  }
  // Halving a box frees it of a share of its kinks that falls with the dimension, while a cut
  // through a ridge removes one, and others only once there are more cuts than dimensions.
  const auto dimension = static_cast<double>(inputs);
  if (total <= largest * dimension * (form.kinks ? dimension : 1) / 2) {
    return std::nullopt;
  }
  if (!region.boxed()) {
    const double size = region.charts_passed() > 0 ? region.chart_size() : kink_scale(form);
    return Split{size, 0, 0, Split::Kind::chart};
  }
  std::array<double, kMostBoxInputs + 1> gains{};
  std::array<double, kMostBoxInputs + 1> spans{};
  for (Index i = 0; i < std::ssize(free); ++i) {
    double span = 0;
    for (Index k = 0; k <= inputs; ++k) {
      const double pull = k < inputs ? std::abs(form.rows(free[i], k)) : pull_of_w(region, free[i]);
      span += spans[k] = pull * (region.box()[k].high - region.box()[k].low);
    }
    const double weight = relaxation.score(i) / (span + 1e-300);
    for (Index k = 0; k <= inputs; ++k) {
      gains[k] += weight * spans[k];
    }
  }
  return halve_side(region, std::ranges::max_element(gains) - gains.begin());
}

std::optional<Split> longest_side_split(const proof::Region& region) {
  const auto length = [](const proof::Interval& side) { return side.high - side.low; };
  const auto longest = std::ranges::max_element(region.box(), {}, length);
  return length(*longest) > kSmallestSplitShare ? halve_side(region, longest - region.box().begin())
                                                : std::nullopt;
}

}  // namespace kinkbound
