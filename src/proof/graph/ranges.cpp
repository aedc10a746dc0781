#include "proof/graph/ranges.hpp"

#include "base/simd.hpp"
#include "proof/arithmetic/interval_arithmetic.hpp"
#include "proof/graph/second_order.hpp"

namespace kinkbound::proof {
namespace {

/// Back-substitution stops after this many multiplications on one region, a second or two.
constexpr double kMostSubstitutionWork = 0x1p35;
/// Tuning takes at most this many, in so many rounds. A box that has only been halved gets none.
constexpr double kMostTuningWork = 0x1p34;
constexpr double kRoundsAtFirst = 4;
constexpr double kRoundsAfterACut = 2;
constexpr Index kMostSecondOrderNodes = 256;
/// With unbounded values, a convolution larger than this is taken to be unbounded too.
constexpr double kMostOpenWork = 0x1p24;

/// For a `w` that is positive, though its lower end may be 0.
Interval quotient(Interval numerator, Interval w) {
  const auto highest = [&](double top) {
    return top > 0 && w.low == 0 ? kUnproved : above(top / (top > 0 ? w.low : w.high));
  };
  return {-highest(-numerator.low), highest(numerator.high)};
}

/// Values lie within `radius` of `center`, but for a rounding of `size`, which bounds them.
struct Spread {
  double* center;
  double* radius;
  double* size;

  Spread(double* numbers, Index count)
      : center(numbers), radius(numbers + count), size(numbers + 2 * count) {}
};

[[gnu::always_inline]] inline double sum_of_lanes(const double* lanes) {
  using Half [[gnu::vector_size(32), gnu::aligned(8), gnu::may_alias]] = double;
  const Half sum =
      reinterpret_cast<const Half*>(lanes)[0] + reinterpret_cast<const Half*>(lanes)[1];
  return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

/// Adds matrix * center, |matrix| * radius and |matrix| * size.
KINKBOUND_VECTORISED void add_dense_enclosure(const Matrix& matrix, Spread given, Spread sums) {
  const Index whole = matrix.cols() / kLanes * kLanes;
  for (Index i = 0; i < matrix.rows(); ++i) {
    const double* row = matrix.data() + i * matrix.cols();
    double lanes[3][kLanes] = {};
    for (Index first = 0; first < whole; first += kLanes) {
      for (Index lane = 0, k = first; lane < kLanes; ++lane, ++k) {
        lanes[0][lane] += row[k] * given.center[k];
        lanes[1][lane] += std::abs(row[k]) * given.radius[k];
        lanes[2][lane] += std::abs(row[k]) * given.size[k];
      }
    }
    double center = sum_of_lanes(lanes[0]);
    double radius = sum_of_lanes(lanes[1]);
    double size = sum_of_lanes(lanes[2]);
    for (Index k = whole; k < matrix.cols(); ++k) {
      center += row[k] * given.center[k];
      radius += std::abs(row[k]) * given.radius[k];
      size += std::abs(row[k]) * given.size[k];
    }
    sums.center[i] += center;
    sums.radius[i] += radius;
    sums.size[i] += size;
  }
}

KINKBOUND_VECTORISED void spread_out(const Interval* values, Index count, Spread spread) {
#pragma GCC ivdep
  for (Index k = 0; k < count; ++k) {
    const double low = values[k].low;
    const double high = values[k].high;
    spread.center[k] = low / 2 + high / 2;
    spread.radius[k] = high / 2 - low / 2;
    // The floor pays for halves that underflow.
    spread.size[k] = (high > -low ? high : -low) + 0x1p-900;
  }
}

/// Widens the sums by `share` of their sizes and radii, `safety_factor` times over.
KINKBOUND_VECTORISED void gather_in(Spread sums, Index count, double share, double safety_factor,
                                    Interval* values, double* absolute_sums) {
#pragma GCC ivdep
  for (Index j = 0; j < count; ++j) {
    const double size = sums.size[j];
    const double error = share * (size > sums.radius[j] ? size : sums.radius[j]) + kUnderflow;
    const double radius = sums.radius[j] + safety_factor * error;
    const bool finite = std::abs(sums.center[j]) + radius + size < kUnproved;
    const double reach = finite ? radius : kUnproved;
    values[j] = {sums.center[j] - reach, sums.center[j] + reach};
    absolute_sums[j] = finite ? size * (1 + share) + kUnderflow : kUnproved;
  }
}

void add_enclosure(const LinearOperator& step, Spread given, Spread sums) {
  if (step.kind() == LinearOperator::Kind::dense) {
    add_dense_enclosure(step.weight(), given, sums);
    return;
  }
  step.apply<double>({sums.center, step.rows(), 1, 1}, {given.center, step.cols(), 1, 1}, true);
  for (const auto& [to, from] : {std::pair(sums.radius, given.radius), {sums.size, given.size}}) {
    Vector sum = Eigen::Map<Vector>(to, step.rows());
    step.add_absolute(sum, Eigen::Map<Vector>(from, step.cols()));
    std::ranges::copy(sum, to);
  }
}

/// The least or the greatest that a sum can be. A sum of terms that are all exactly 0 stays 0.
class OneSidedSum {
 public:
  void add(double weight, double end) {
    if (weight != 0 && end != 0) {
      sum_ += weight * end;
      size_ += std::abs(weight * end) + kUnderflow * 0x1p52;
    }
  }
  [[nodiscard]] bool unbounded() const { return !std::isfinite(size_); }
  [[nodiscard]] double beyond(double sign, double share) const {
    return unbounded() ? sign * kUnproved : sum_ + sign * share * size_;
  }

 private:
  double sum_ = 0;
  double size_ = 0;
};

}  // namespace

// On a ball around a row, the terms in the input move as far as its shape says.
void RangeFinder::enclose_on_box(Index index, const Interval& w, Ranges& ranges,
                                 const InputSet* ball) {
  const GraphNode& node = problem_.nodes[index];
  const Index first = problem_.first_value[index];
  Index widest = 0;
  for (const GraphTerm& term : node.terms) {
    widest = larger(widest, term.step.cols());
  }
  const Spread given(scratch_.reserve(3 * (padded(widest) + node.size())), padded(widest));
  const Spread sums(scratch_.data() + 3 * padded(widest), node.size());
  const auto part = [&](double* numbers) { return Eigen::Map<Vector>(numbers, node.size()); };
  part(sums.center) = node.bias * rough(w);
  part(sums.radius) = node.bias.cwiseAbs() * (w.high / 2 - w.low / 2);
  part(sums.size) = node.bias.cwiseAbs() * w.high;
  if (ball != nullptr) {
    part(sums.radius) += ball->radius * ball->shape->reach.segment(first, node.size());
  }
  for (const auto& [source, step] : node.terms) {
    spread_out(&values_[problem_.first_value[source]], step.cols(), given);
    if (source == 0 && ball != nullptr) {
      std::copy_n(ball->center, step.cols(), given.center);
      std::fill_n(given.radius, step.cols(), 0.0);
    }
    add_enclosure(step, given, sums);
  }
  gather_in(sums, node.size(), chain_error(2 * longest_sum(node) + 16), safety_factor_,
            values_.data() + first, ranges.absolute_sums.data() + first);
}

Interval RangeFinder::open_enclosure(const GraphNode& node, Index j, double share) const {
  OneSidedSum least;
  OneSidedSum most;
  least.add(node.bias[j], 1);
  most.add(node.bias[j], 1);
  const auto open = [&] { return least.unbounded() && most.unbounded(); };
  for (const GraphTerm& term : node.terms) {
    const Interval* values = &values_[problem_.first_value[term.source]];
    const auto add = [&](Index k, double weight) {
      least.add(weight, weight > 0 ? values[k].low : values[k].high);
      most.add(weight, weight > 0 ? values[k].high : values[k].low);
    };
    if (term.step.kind() == LinearOperator::Kind::dense) {
      const Matrix& weight = term.step.weight();
      for (Index k = 0; k < weight.cols() && !open(); ++k) {
        add(k, weight(j, k));
      }
    } else if (!open()) {
      term.step.for_each_in_row(j, add);
    }
  }
  return {least.beyond(-1, share), most.beyond(1, share)};
}

void RangeFinder::enclose_on_open_sides(Index index) {
  const GraphNode& node = problem_.nodes[index];
  const double share = safety_factor_ * chain_error(longest_sum(node));
  const bool too_large = std::ranges::any_of(node.terms, [](const GraphTerm& term) {
    return term.step.is_convolution() && term.step.work() > kMostOpenWork;
  });
  for (Index j = 0; j < node.size(); ++j) {
    values_[problem_.first_value[index] + j] =
        too_large ? kWholeLine : open_enclosure(node, j, share);
  }
}

void RangeFinder::sum_on_unit_cube(Index index, Ranges& ranges) const {
  const GraphNode& node = problem_.nodes[index];
  Vector sums = node.bias.cwiseAbs();
  for (const auto& [source, step] : node.terms) {
    Vector sizes = ranges.absolute_sums.segment(problem_.first_value[source], step.cols());
    const GraphNode& given = problem_.nodes[source];
    for (Index k = 0; k < sizes.size() && given.has_units(); ++k) {
      const Activation& activation = given.activation(k);
      sizes[k] = steepest_slope(activation) * sizes[k] + magnitude(value_range(activation, {0, 0}));
    }
    step.add_absolute(sums, sizes);
  }
  ranges.absolute_sums.segment(problem_.first_value[index], node.size()) =
      sums.array() * (1 + chain_error(longest_sum(node) + 4)) + kUnderflow;
}

// Up to the first units a value is an affine function of (x, w), over w.
void RangeFinder::enclose_in_outer_chart(Index index, const Interval& w, Ranges& ranges) {
  const GraphNode& node = problem_.nodes[index];
  const bool affine =
      std::ranges::all_of(node.terms, [&](const GraphTerm& term) { return affine_[term.source]; });
  affine_[index] = affine && !node.has_units();
  if (!affine) {
    enclose_on_open_sides(index);
    return;
  }
  std::swap(values_, numerators_);
  enclose_on_box(index, w, ranges);
  std::swap(values_, numerators_);
  for (Index k = problem_.first_value[index]; k < problem_.first_value[index + 1]; ++k) {
    values_[k] = quotient(numerators_[k], w);
  }
}

void RangeFinder::enclose(Index index, const InputSet& region, Ranges& ranges) {
  if (ranges.boxed) {
    // For entries of one term each, the box is exact.
    const bool by_ball = region.shape != nullptr && longest_sum(problem_.nodes[index]) > 3;
    enclose_on_box(index, region.box.back(), ranges, by_ball ? &region : nullptr);
  } else if (region.boxed) {
    enclose_in_outer_chart(index, region.box.back(), ranges);
  } else {
    enclose_on_open_sides(index);
    // These serve only cuts, and are the same in every region with no box.
    if (has_cuts_ && ranges.absolute_sums[problem_.first_value[index]] == 0) {
      sum_on_unit_cube(index, ranges);
    }
  }
}

void RangeFinder::substitute_back(Index index, const InputSet& region, Ranges& ranges) {
  const GraphNode& node = problem_.nodes[index];
  const double work = 2 * static_cast<double>(unstable_.size()) * column_work_;
  // Intervals are exact for one step from a box, and from a row's ball unless the box cuts it.
  const bool exact =
      index == 1 && node.terms.size() == 1 &&
      (region.radius == 0 || (region.shape != nullptr && effort_ == RangeEffort::plain));
  if (exact || work > work_left_ || nodes_left_ < 0 || unstable_.empty()) {
    return;
  }
  nodes_left_ -= static_cast<double>(index);
  work_left_ -= work;
  unstable_units_.clear();
  for (const Index j : unstable_) {
    unstable_units_.push_back(problem_.first_unit[index] + j);
  }
  substitution_.narrow(ranges, unstable_units_, region, tuning_);
}

// Takes in the intervals, and lists the units that back-substitution may still help.
void RangeFinder::list_unstable_units(Index index, Ranges& ranges) {
  const GraphNode& node = problem_.nodes[index];
  UnitBounds* units = &ranges.units[problem_.first_unit[index]];
  const Interval* values = &values_[problem_.first_value[index]];
  for (Index j = 0; j < node.size(); ++j) {
    units[j].range = intersection(units[j].range, values[j]);
  }
  const bool relus = node.rule.is_relu();
  unstable_.resize(ranges.boxed && effort_ != RangeEffort::intervals ? node.size() : 0);
  Index count = 0;
  for (Index j = 0; j < std::ssize(unstable_); ++j) {
    const auto [low, high] = units[j].range;
    unstable_[count] = j;
    if (relus) {
      count += static_cast<Index>(low < 0) * static_cast<Index>(high > 0);
    } else if (!units[j].stable() && low < high) {
      const Interval slopes = inner_slopes(node.activation(j), {low, high});
      count += slopes.low < slopes.high ? 1 : 0;
    }
  }
  unstable_.resize(count);
}

void RangeFinder::narrow_units(Index index, Ranges& ranges) {
  const GraphNode& node = problem_.nodes[index];
  const auto units = std::span(ranges.units).subspan(problem_.first_unit[index], node.size());
  Interval* values = &values_[problem_.first_value[index]];
  ranges.empty = std::ranges::any_of(
      units, [](const UnitBounds& unit) { return unit.range.low > unit.range.high; });
  const Index run = node.activations().size() == 1 ? node.size() : 1;
  for (Index j = 0; j < node.size() && !ranges.empty; j += run) {
    if (effort_ != RangeEffort::intervals || problem_.general) {
      bound_units(node.activation(j), units.subspan(j, run), values + j, problem_.range_method);
      continue;
    }
    for (Index k = j; k < j + run; ++k) {
      values[k] = value_range(node.activation(j), units[k].range);
    }
  }
}

void RangeFinder::enclose_inputs(const InputSet& region, Ranges& ranges) {
  values_.resize(problem_.first_value.back());
  for (Index k = 0; k < problem_.inputs(); ++k) {
    values_[k] = region.box[k];
    ranges.absolute_sums[k] = ranges.boxed ? magnitude(values_[k]) : 1;
  }
  if (region.boxed && !ranges.boxed) {
    numerators_ = values_;
    affine_.assign(problem_.size(), true);
    for (Index k = 0; k < problem_.inputs(); ++k) {
      values_[k] = quotient(values_[k], region.box.back());
    }
  }
}

// A box of such a graph is no chart.
bool RangeFinder::fits_curves() const {
  return effort_ == RangeEffort::usual && problem_.range_method != RangeMethod::chords &&
         problem_.has_smooth_units && !problem_.homogeneous && !problem_.general;
}

// A round costs two passes, so the rounds are as many as the work allows if no unit is stable.
Tuning RangeFinder::tuning(bool first, bool cut) const {
  if (!fits_curves()) {
    return {};
  }
  const double later = cut ? kRoundsAfterACut : 0;
  const double most = first ? kRoundsAtFirst : later;
  double column = 0;
  double work = 1;
  for (const GraphNode& node : problem_.nodes) {
    for (const GraphTerm& term : node.terms) {
      column += term.step.work() + static_cast<double>(node.size());
    }
    work += node.has_units() ? 4 * static_cast<double>(node.size()) * column : 0;
  }
  return {static_cast<int>(smaller(kMostTuningWork / work, most))};
}

void RangeFinder::tighten(Ranges& ranges, const InputSet& region, std::span<const UnitCut> cuts,
                          const Narrower& instead) {
  const bool boxed = has_boxed_ranges(problem_, region);
  const bool first = ranges.absolute_sums.size() == 0;
  tuning_ = tuning(first, !cuts.empty());
  // Inside a chart, values are those of (x, w), so that earlier ranges no longer apply.
  if (ranges.absolute_sums.size() == 0 || ranges.boxed != boxed) {
    ranges = {std::vector<UnitBounds>(problem_.units()), Vector::Zero(problem_.first_value.back()),
              ranges.empty, boxed};
  }
  for (const auto& [unit, level, side] : cuts) {
    Interval& range = ranges.units[unit].range;
    range = intersection(range, kWholeLine.side_of(level, side));
  }
  enclose_inputs(region, ranges);
  has_cuts_ = !cuts.empty() && !problem_.general;
  column_work_ = 0;
  work_left_ = kMostSubstitutionWork;
  nodes_left_ = effort_ == RangeEffort::intervals ? -1 : problem_.most_substituted_nodes;
  std::optional<SecondOrderRanges> second_order;
  if (first && boxed && fits_curves() && problem_.size() <= kMostSecondOrderNodes) {
    second_order.emplace(problem_, region, substitution_);
  }
  for (Index index = 1; problem_.first_unit[index] < problem_.units() && !ranges.empty; ++index) {
    const GraphNode& node = problem_.nodes[index];
    for (const GraphTerm& term : node.terms) {
      column_work_ += term.step.work() + static_cast<double>(node.size());
    }
    enclose(index, region, ranges);
    if (problem_.general) {
      pass_general(index, region, ranges);
      continue;
    }
    if (!node.has_units()) {
      continue;
    }
    list_unstable_units(index, ranges);
    if (!instead || !instead(index, unstable_, values_, ranges)) {
      substitute_back(index, region, ranges);
    }
    if (second_order) {
      second_order->narrow(index, unstable_, ranges);
    }
    narrow_units(index, ranges);
    if (second_order && !ranges.empty) {
      second_order->fit(index, ranges);
    }
  }
}

}  // namespace kinkbound::proof
