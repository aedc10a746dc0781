#include "proof/graph/ranges.hpp"

#include "base/simd.hpp"
#include "proof/arithmetic/rounding.hpp"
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

/// Whether lines are tuned, and ranges found to second order. A box of such a graph is no chart.
bool fits_curves(const GraphProblem& problem) {
  return problem.range_method != RangeMethod::chords && problem.has_smooth_units &&
         !problem.homogeneous && !problem.general;
}

void narrow(Interval& range, Interval other) { range = intersection(range, other); }

/// For a `w` that is positive, though its lower end may be 0.
Interval quotient(Interval numerator, Interval w) {
  const auto highest = [&](double top) {
    return top > 0 && w.low == 0 ? kUnproved : above(top / (top > 0 ? w.low : w.high));
  };
  return {-highest(-numerator.low), highest(numerator.high)};
}

/// Adds matrix * center, |matrix| * radius and |matrix| * size.
KINKBOUND_VECTORISED void add_dense_enclosure(const Matrix& matrix, const double* center,
                                              const double* radius, const double* size,
                                              double* centers, double* radii, double* sizes) {
  constexpr Index kWays = 8;
  for (Index i = 0; i < matrix.rows(); ++i) {
    const double* row = matrix.data() + i * matrix.cols();
    double sums[3][kWays] = {};
    const auto add = [&](Index way, Index k) {
      sums[0][way] += row[k] * center[k];
      sums[1][way] += std::abs(row[k]) * radius[k];
      sums[2][way] += std::abs(row[k]) * size[k];
    };
    Index k = 0;
    for (; k + kWays <= matrix.cols(); k += kWays) {
      for (Index way = 0; way < kWays; ++way) {
        add(way, k + way);
      }
    }
    for (; k < matrix.cols(); ++k) {
      add(0, k);
    }
    for (Index way = 0; way < kWays; ++way) {
      centers[i] += sums[0][way];
      radii[i] += sums[1][way];
      sizes[i] += sums[2][way];
    }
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

void RangeFinder::enclose_on_box(Index index, const Interval& w, Ranges& ranges) {
  const GraphNode& node = problem_.nodes[index];
  Vector centers = node.bias * (w.low / 2 + w.high / 2);
  Vector radii = node.bias.cwiseAbs() * (w.high / 2 - w.low / 2);
  Vector sizes = node.bias.cwiseAbs() * w.high;
  for (const auto& [source, step] : node.terms) {
    Vector center(step.cols());
    Vector radius(step.cols());
    Vector size(step.cols());
    for (Index k = 0; k < step.cols(); ++k) {
      const Interval& value = values_[problem_.first_value[source] + k];
      center[k] = value.low / 2 + value.high / 2;
      radius[k] = value.high / 2 - value.low / 2;
      // The floor pays for halves that underflow.
      size[k] = magnitude(value) + 0x1p-900;
    }
    if (step.kind() == LinearOperator::Kind::dense) {
      add_dense_enclosure(step.weight(), center.data(), radius.data(), size.data(), centers.data(),
                          radii.data(), sizes.data());
    } else {
      step.apply<double>({centers.data(), step.rows(), 1, 1}, {center.data(), step.cols(), 1, 1},
                         true);
      step.add_absolute(radii, radius);
      step.add_absolute(sizes, size);
    }
  }
  const double share = chain_error(2 * longest_sum(node) + 16);
  for (Index j = 0; j < node.size(); ++j) {
    const Index place = problem_.first_value[index] + j;
    const double radius = radii[j] + safety_factor_ * (share * sizes[j] + kUnderflow);
    const bool finite = std::isfinite(centers[j] + radius + sizes[j]);
    values_[place] = finite ? Interval{centers[j] - radius, centers[j] + radius} : kWholeLine;
    ranges.absolute_sums[place] = finite ? sizes[j] * (1 + share) + kUnderflow : kUnproved;
  }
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

void RangeFinder::enclose(Index index, const InputRegion& region, Ranges& ranges) {
  if (ranges.boxed) {
    enclose_on_box(index, region.box().back(), ranges);
  } else if (region.boxed()) {
    enclose_in_outer_chart(index, region.box().back(), ranges);
  } else {
    enclose_on_open_sides(index);
    // These serve only cuts, and are the same in every region with no box.
    if (has_cuts_ && ranges.absolute_sums[problem_.first_value[index]] == 0) {
      sum_on_unit_cube(index, ranges);
    }
  }
}

void RangeFinder::substitute_back(Index index, const InputRegion& region, Ranges& ranges) {
  const GraphNode& node = problem_.nodes[index];
  const Index first = problem_.first_unit[index];
  const double work = 2 * static_cast<double>(unstable_.size()) * column_work_;
  // Intervals are exact for one step from a box.
  const bool exact = index == 1 && node.terms.size() == 1 && region.domain().radius() == 0;
  if (exact || work > work_left_ || nodes_left_ < 0) {
    return;
  }
  nodes_left_ -= unstable_.empty() ? 0 : static_cast<double>(index);
  work_left_ -= work;
  const size_t block = substitution_.most_columns() / 2;
  for (size_t begin = 0; begin < unstable_.size() && (begin == 0 || !problem_.stop());
       begin += block) {
    const auto units =
        std::span(unstable_).subspan(begin, smaller(block, unstable_.size() - begin));
    seeds_.clear();
    for (const Index j : units) {
      seeds_.push_back({first + j, std::ssize(seeds_), -1});
      seeds_.push_back({first + j, std::ssize(seeds_), 1});
    }
    const std::vector<double>& maxima =
        substitution_.tuned_maxima(ranges, seeds_, std::ssize(seeds_), region, tuning_rounds_);
    for (size_t i = 0; i < units.size(); ++i) {
      narrow(ranges.units[first + units[i]].range, {-maxima[2 * i], maxima[2 * i + 1]});
    }
  }
}

// Takes in the intervals, and lists the units that back-substitution may still help.
void RangeFinder::list_unstable_units(Index index, Ranges& ranges) {
  const GraphNode& node = problem_.nodes[index];
  unstable_.clear();
  for (Index j = 0; j < node.size(); ++j) {
    UnitBounds& unit = ranges.units[problem_.first_unit[index] + j];
    narrow(unit.range, values_[problem_.first_value[index] + j]);
    if (!unit.stable() && ranges.boxed && unit.range.low < unit.range.high) {
      const Interval slopes = inner_slopes(node.activation(j), unit.range);
      if (slopes.low < slopes.high) {
        unstable_.push_back(j);
      }
    }
  }
}

void RangeFinder::narrow_units(Index index, Ranges& ranges) {
  const GraphNode& node = problem_.nodes[index];
  for (Index j = 0; j < node.size(); ++j) {
    UnitBounds& unit = ranges.units[problem_.first_unit[index] + j];
    if (unit.range.low > unit.range.high) {
      ranges.empty = true;
      return;
    }
    // A stable unit's line holds on any smaller range.
    if (!unit.stable()) {
      unit = unit_bounds(node.activation(j), unit.range, problem_.range_method);
    }
    values_[problem_.first_value[index] + j] = value_range(node.activation(j), unit.range);
  }
}

void RangeFinder::enclose_inputs(const InputRegion& region, Ranges& ranges) {
  values_.resize(problem_.first_value.back());
  for (Index k = 0; k < problem_.inputs(); ++k) {
    values_[k] = region.box()[k];
    ranges.absolute_sums[k] = ranges.boxed ? magnitude(values_[k]) : 1;
  }
  if (region.boxed() && !ranges.boxed) {
    numerators_ = values_;
    affine_.assign(problem_.size(), true);
    for (Index k = 0; k < problem_.inputs(); ++k) {
      values_[k] = quotient(values_[k], region.box().back());
    }
  }
}

// A round costs two passes, so the rounds are as many as the work allows if no unit is stable.
int RangeFinder::tuning_rounds(bool first, bool cut) const {
  if (!fits_curves(problem_)) {
    return 0;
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
  return static_cast<int>(smaller(kMostTuningWork / work, most));
}

void RangeFinder::tighten(Ranges& ranges, const InputRegion& region, std::span<const UnitCut> cuts,
                          const Narrower& instead) {
  const bool boxed = has_boxed_ranges(problem_, region);
  const bool first = ranges.absolute_sums.size() == 0;
  tuning_rounds_ = tuning_rounds(first, !cuts.empty());
  // Inside a chart, values are those of (x, w), so that earlier ranges no longer apply.
  if (ranges.absolute_sums.size() == 0 || ranges.boxed != boxed) {
    ranges = {std::vector<UnitBounds>(problem_.units()), Vector::Zero(problem_.first_value.back()),
              ranges.empty, boxed};
  }
  for (const auto& [unit, level, side] : cuts) {
    narrow(ranges.units[unit].range, kWholeLine.side_of(level, side));
  }
  enclose_inputs(region, ranges);
  has_cuts_ = !cuts.empty() && !problem_.general;
  column_work_ = 0;
  work_left_ = kMostSubstitutionWork;
  nodes_left_ = problem_.most_substituted_nodes;
  std::optional<SecondOrderRanges> second_order;
  if (first && boxed && fits_curves(problem_) && problem_.size() <= kMostSecondOrderNodes) {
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
