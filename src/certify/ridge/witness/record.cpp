#include "certify/ridge/witness/record.hpp"

#include <algorithm>
#include <cmath>

#include "certify/ridge/witness/polish.hpp"
#include "certify/ridge/witness/sphere.hpp"

namespace kinkbound::witness {
namespace {

constexpr std::size_t kLeaders = 16;
// Points whose directions q have a greater cosine count as one hill.
constexpr double kAlike = 0.98;

}  // namespace

Record::Record(const Terrain& terrain) : terrain_(terrain), best_{terrain.region.plain_pair()} {
  if (terrain.form.input_count() > 0) {
    best_.slope = pair_slope(terrain, best_.points);
  }
}

void Record::polish_and_note(Spot& spot, double work) {
  if (terrain_.any_smooth) {
    climb_smooth(terrain_, spot, terrain_.passes(20 * work, work > 0 ? 10 : 4, 2000));
  }
  cross_kinks(terrain_, spot, terrain_.passes(work, 0, 100));
  if (terrain_.region.sphere()) {
    slide_on_sphere(terrain_, spot, terrain_.passes(10 * work, 3, 200));
  }
  if (spot.value > best_.slope * (1 + 1e-11)) {
    note(pair_around(terrain_, spot));
  }
  // A cell too thin to hold a pair is no place to search from.
  if (spot.value <= 1.001 * best_.slope) {
    add_leader(spot);
  }
}

void Record::note(SteepPair pair) {
  if (pair.slope > best_.slope) {
    best_ = std::move(pair);
  }
}

void Record::add_leader(const Spot& spot) {
  const auto alike = [&](const Spot& other) {
    return std::abs(other.q.dot(spot.q)) > kAlike * other.q.norm() * spot.q.norm();
  };
  const auto place =
      std::ranges::find_if(leaders_, [&](const Spot& other) { return other.value < spot.value; });
  if (std::any_of(leaders_.begin(), place, alike)) {
    return;
  }
  const auto after = leaders_.insert(place, spot) + 1;
  leaders_.erase(std::remove_if(after, leaders_.end(), alike), leaders_.end());
  leaders_.resize(std::min(leaders_.size(), kLeaders));
}

}  // namespace kinkbound::witness
