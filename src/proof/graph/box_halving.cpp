#include "proof/graph/box_halving.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <array>

#include "proof/arithmetic/ball_gap.hpp"
#include "proof/arithmetic/rounding.hpp"
#include "proof/tree/region_checker.hpp"

namespace kinkbound::proof {
namespace {

constexpr std::int64_t kMostBoxesWhenVerifying = 8 * BoxHalving::kMostBoxesWhenFinding;
/// For each input.
constexpr int kMostHalvingsWhenFinding = 14;
constexpr int kMostHalvingsWhenVerifying = 40;
/// Two processors differ by far less than the bound on their rounding, which is for the worst case.
constexpr float kUnitWhenVerifying = 0x1p-24F;
constexpr float kUnitWhenFinding = 1.25F * kUnitWhenVerifying;

/// Saturated units give subnormal numbers, which some processors handle a hundred times slower.
class FlushedSubnormals {
 public:
#ifdef __x86_64__
  FlushedSubnormals() { _mm_setcsr(before_ | 0x8040U); }
  ~FlushedSubnormals() { _mm_setcsr(before_); }
  FlushedSubnormals(const FlushedSubnormals&) = delete;
  FlushedSubnormals& operator=(const FlushedSubnormals&) = delete;

 private:
  unsigned before_ = _mm_getcsr();
#endif
};

Vector center_of(const lanes::Box& box, Index inputs) {
  return Vector::NullaryExpr(inputs, [&](Index a) { return box.low[a] / 2.0 + box.high[a] / 2.0; });
}

}  // namespace

std::vector<const lanes::Kernel*> usable_kernels() {
  std::vector<const lanes::Kernel*> kernels;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    kernels.push_back(&lanes::kAvx512Kernel);
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    kernels.push_back(&lanes::kAvx2Kernel);
  }
#endif
  kernels.push_back(&lanes::kPlainKernel);
  return kernels;
}

BoxHalving::BoxHalving(const GraphProblem& problem, double safety_factor,
                       const lanes::Kernel& kernel)
    : problem_(problem),
      kernel_(kernel),
      finding_(safety_factor > kSafetyFactorWhenVerifying),
      fits_(fits_lanes(problem)),
      most_boxes_(finding_ ? kMostBoxesWhenFinding : kMostBoxesWhenVerifying),
      stop_([&problem] { return problem.stop(); }),
      scale_(largest_entry(problem.slices.input_scales())) {}

bool BoxHalving::applies_to(const GraphRegion& region) const {
  return fits_ && region.pivot() == problem_.inputs();
}

lanes::Box BoxHalving::start(const GraphRegion& region) {
  if (!plan_) {
    plan_ = lane_plan(problem_, finding_ ? kUnitWhenFinding : kUnitWhenVerifying);
    memory_.resize(lanes::vectors_needed(*plan_) * kernel_.lanes / lanes::kMostLanes + 1);
  }
  if (const SliceRange slices = region.slices();
      slices.first != planned_slices_.first || slices.last != planned_slices_.last) {
    plan_->slices = lane_slices(problem_, slices);
    planned_slices_ = slices;
  }
  lanes::Box box{};
  for (Index a = 0; a < problem_.inputs(); ++a) {
    box.low[a] = float_below(region.box()[a].low);
    box.high[a] = float_above(region.box()[a].high);
  }
  return box;
}

void BoxHalving::bound(const lanes::Box* boxes, int count, float goal, lanes::Finding* findings) {
  [[maybe_unused]] const FlushedSubnormals mode;
  kernel_.bound(*plan_, boxes, count, goal, memory_.data(),
                findings);  // NOLINT(bugprone-unchecked-optional-access)
}

float BoxHalving::lane_goal(double stated) const {
  return float_below(smaller(below(stated / scale_), lanes::kLargestSize));
}

// The lanes that the box leaves idle take its center and some corners.
BoxHalving::Survey BoxHalving::survey(const GraphRegion& region, double goal) {
  const lanes::Box whole = start(region);
  std::vector<lanes::Box> boxes{whole};
  for (unsigned k = 0; k + 1 < static_cast<unsigned>(kernel_.lanes); ++k) {
    lanes::Box point = whole;
    for (Index a = 0; a < problem_.inputs(); ++a) {
      const float end = ((k * 167) >> a & 1U) == 0 ? whole.low[a] : whole.high[a];
      point.low[a] = point.high[a] = k == 0 ? whole.low[a] / 2 + whole.high[a] / 2 : end;
    }
    if (!misses_ball(point)) {
      boxes.push_back(point);
    }
  }
  std::array<lanes::Finding, lanes::kMostLanes> found{};
  bound(boxes.data(), static_cast<int>(boxes.size()), lane_goal(goal), found.data());
  Survey survey{scale_ * found[0].slope_at_center, scale_ * found[0].remainder, found[0].side};
  for (size_t k = 1; k < boxes.size() && !survey.stuck_at; ++k) {
    if (!found[k].holds && found[k].of_kinks == 0) {
      survey.stuck_at = center_of(boxes[k], problem_.inputs());
    }
  }
  return survey;
}

bool BoxHalving::misses_ball(const lanes::Box& box) const {
  return box_misses_ball(problem_.domain, problem_.inputs(),
                         [&](Index a) { return std::pair(box.low[a], box.high[a]); });
}

bool BoxHalving::split(lanes::Box box, const lanes::Finding& finding) {
  const auto push = [&](const lanes::Box& part) {
    if (!misses_ball(part)) {
      pending_.push_back(part);
    }
  };
  // Halving a side takes about this share from the remainder, but leaves a kink's part as it is.
  const auto inputs = static_cast<int>(problem_.inputs());
  if (finding.of_kinks > 0 &&
      finding.of_kinks * static_cast<float>(inputs + 1) > finding.remainder) {
    const auto [entry, first, last] = finding.kinked;
    int place = 0;
    while (place < box.limit_count && box.limits[place].entry != entry) {
      ++place;
    }
    if (place < lanes::kMostPieceLimits) {
      const auto middle = static_cast<std::int16_t>((first + last) / 2);
      box.limit_count = larger(box.limit_count, place + 1);
      box.limits[place] = {entry, first, middle};
      push(box);
      box.limits[place] = {entry, static_cast<std::int16_t>(middle + 1), last};
      push(box);
      return true;
    }
  }
  const int side = finding.side;
  const float high = box.high[side];
  const float middle = box.low[side] / 2 + high / 2;
  if (!(box.low[side] < middle && middle < high) ||
      ++box.halvings >
          inputs * (finding_ ? kMostHalvingsWhenFinding : kMostHalvingsWhenVerifying)) {
    return false;
  }
  box.high[side] = middle;
  push(box);
  box.low[side] = middle;
  box.high[side] = high;
  push(box);
  return true;
}

double BoxHalving::prove(const GraphRegion& region, double stated) {
  report_ = {};
  if (!applies_to(region) || !(stated > 0)) {
    return kUnproved;
  }
  const float goal = lane_goal(stated);
  pending_.assign(1, start(region));
  std::array<lanes::Box, lanes::kMostLanes> boxes{};
  std::array<lanes::Finding, lanes::kMostLanes> findings{};
  while (!pending_.empty()) {
    const auto count = static_cast<int>(smaller<Index>(std::ssize(pending_), kernel_.lanes));
    report_.boxes += count;
    report_.lanes += kernel_.lanes;
    if (report_.boxes > most_boxes_ || stop_()) {
      return kUnproved;
    }
    std::copy(pending_.end() - count, pending_.end(), boxes.begin());
    pending_.resize(pending_.size() - count);
    bound(boxes.data(), count, goal, findings.data());
    for (int k = 0; k < count; ++k) {
      if (!findings[k].holds && !split(boxes[k], findings[k])) {
        report_.stuck_at = center_of(boxes[k], problem_.inputs());
        return kUnproved;
      }
    }
  }
  return stated;
}

}  // namespace kinkbound::proof
