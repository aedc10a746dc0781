#include "proof/graph/back_substitution.hpp"

#include "proof/couplings/rules.hpp"

namespace kinkbound::proof {
namespace {

bool is_always_zero(const UnitBounds& unit) {
  const auto size = [](Line line) { return std::abs(line.slope) + std::abs(line.offset); };
  return size(unit.lower) + size(unit.upper) <= 0;
}

/// Turns each column of slopes into about the point where it is largest.
void go_to_best_points(View<double> slopes, const InputSet& region) {
  Eigen::Map<Matrix> points(slopes.data, slopes.rows, slopes.cols);
  if (region.radius == 0) {
    for (Index k = 0; k < points.rows(); ++k) {
      const auto [low, high] = region.box[k];
      points.row(k) = (low / 2 + high / 2) + (high / 2 - low / 2) * points.row(k).array().sign();
    }
    return;
  }
  const auto scale = [&](Index k) { return region.shape != nullptr ? region.shape->scale[k] : 1; };
  for (Index k = 0; k < points.rows() && region.shape != nullptr; ++k) {
    auto row = points.row(k).array();
    row = scale(k) * row.max(region.box[k].low < region.center[k] ? -kUnproved : 0)
                         .min(region.box[k].high > region.center[k] ? kUnproved : 0);
  }
  const bool one_input = region.shape != nullptr && region.shape->norm == Norm::l1;
  for (Index c = 0; c < points.cols() && one_input; ++c) {
    auto column = points.col(c).array();
    column = (column.abs() < largest_entry(column.abs())).select(0, column);
  }
  const Eigen::RowVectorXd shares = region.radius / (points.colwise().norm().array() + kUnderflow);
  for (Index k = 0; k < points.rows(); ++k) {
    auto row = points.row(k).array();
    row = (region.center[k] + scale(k) * row * shares.array())
              .max(region.box[k].low)
              .min(region.box[k].high);
  }
}

}  // namespace

// A small graph's blocks stay in the cache. A large one's products need many columns.
Index BackSubstitution::most_columns() const {
  constexpr Index kMostEntries = Index{1} << 22;
  constexpr Index kCachedColumns = 64;
  constexpr Index kMostCachedValues = 2048;
  const Index values = problem_.first_value.back();
  return values <= kMostCachedValues ? kCachedColumns : padded(kMostEntries / values + 1);
}

void BackSubstitution::prepare(const Ranges& ranges, std::span<const Seed> seeds, Index columns,
                               bool all_rows) {
  blocks_.start(padded(columns));
  last_tuned_ = 0;
  largest_sum_ = largest_entry(ranges.absolute_sums);
  top_ = seeds.empty() ? 0 : problem_.node_of(seeds.back().unit);
  // A product with the rows of the identity would only pick rows of the steps.
  const auto first = std::ranges::lower_bound(seeds, problem_.first_unit[top_], {}, &Seed::unit);
  skips_top_ = seeds.end() - first <= columns;
  auto seed = seeds.begin();
  for (Index index = 1; index < top_ + (skips_top_ ? 0 : 1); ++index) {
    const Index first_unit = problem_.first_unit[index];
    const UnitBounds* units = ranges.units.data() + first_unit;
    if (all_rows) {
      blocks_.keep_rows(index, [](Index /*entry*/) { return true; });
    } else if (seed == seeds.end() || seed->unit >= problem_.first_unit[index + 1]) {
      blocks_.keep_rows(index, [=](Index entry) { return !is_always_zero(units[entry]); });
    } else {
      blocks_.keep_rows(index, [&](Index entry) {
        while (seed != seeds.end() && seed->unit < first_unit + entry) {
          ++seed;
        }
        return (seed != seeds.end() && seed->unit == first_unit + entry) ||
               (index < top_ && !is_always_zero(units[entry]));
      });
      seed = std::ranges::lower_bound(seeds, problem_.first_unit[index + 1], {}, &Seed::unit);
    }
  }
}

void BackSubstitution::run(const Ranges& ranges, std::span<const Seed> seeds, Index columns,
                           const Observer& observer) {
  prepare(ranges, seeds, columns, static_cast<bool>(observer));
  substitute(ranges, seeds, observer);
}

void BackSubstitution::pass_node(const Ranges& ranges, Index index, NodeTerms terms) {
  const GraphNode& node = problem_.nodes[index];
  const UnitBounds* units = ranges.units.data() + problem_.first_unit[index];
  const CoefficientRows rows = blocks_.reach(index);
  node.rule.visit([&](const Affine& /*rule*/) { sums_.pass(rows, nullptr, terms); },
                  [&](const Units& /*rule*/) {
                    const bool tuned = index <= last_tuned_ && lines_[index].has_choices();
                    tuned ? lines_[index].pass(sums_, rows, terms) : sums_.pass(rows, units, terms);
                  },
                  [&](const Coupling& /*rule*/) {
                    const Plane& plane = ranges.couplings[index]->plane;
                    plane.substitute(blocks_.view(index), sums_.offsets(), sums_.sizes());
                    sums_.pass(rows, nullptr, terms);
                  });
}

void BackSubstitution::substitute(const Ranges& ranges, std::span<const Seed> seeds,
                                  const Observer& observer) {
  const Index width = blocks_.view(0).cols;
  blocks_.start(width);
  sums_.start(width);
  auto seed = seeds.rbegin();
  for (Index index = top_; index > 0; --index) {
    const NodeTerms terms{problem_.nodes[index].bias.data(),
                          ranges.absolute_sums.data() + problem_.first_value[index]};
    if (blocks_.is_reached(index)) {
      if (observer) {
        observer(index, blocks_.view(index));
      }
      pass_node(ranges, index, terms);
    }
    for (; seed != seeds.rend() && seed->unit >= problem_.first_unit[index]; ++seed) {
      const Index entry = seed->unit - problem_.first_unit[index];
      sums_.add_seed(seed->column, seed->weight, terms.bias[entry], terms.absolute_sums[entry]);
      if (index == top_ && skips_top_) {
        blocks_.pull_back(index, entry, seed->column, seed->weight);
      } else {
        blocks_.row(index, entry)[seed->column] += seed->weight;
      }
    }
    if (blocks_.is_reached(index)) {
      blocks_.pull_back(index);
    }
  }
  blocks_.reach(0);
  sums_.finish(std::ssize(seeds), largest_sum_);
}

const std::vector<double>& BackSubstitution::maxima(const InputSet& region) {
  sums_.find_maxima(blocks_.reach(0), region, maxima_);
  return maxima_;
}

// Takes the point at which each bound is largest forward through the lines. This only proposes.
void BackSubstitution::follow_best_points(const InputSet& region, double step) {
  go_to_best_points(blocks_.view(0), region);
  for (Index index = 1; index <= last_tuned_; ++index) {
    blocks_.push_forward(index);
    if (problem_.nodes[index].has_units()) {
      lines_[index].follow(blocks_.reach(index), step);
    }
  }
}

const std::vector<double>& BackSubstitution::tuned_maxima(const Ranges& ranges,
                                                          std::span<const Seed> seeds,
                                                          Index columns, const InputSet& region,
                                                          Tuning tuning) {
  constexpr double kFirstStep = 0.22;
  constexpr double kStepDecay = 0.6;
  prepare(ranges, seeds, columns, false);
  const bool tunes = tuning.rounds > 0 && !problem_.general && region.boxed;
  lines_.resize(tunes ? problem_.size() : lines_.size());
  for (Index index = 1; index < top_ && tunes; ++index) {
    if (problem_.nodes[index].has_units()) {
      lines_[index].start(problem_.nodes[index], &ranges.units[problem_.first_unit[index]],
                          blocks_.entries(index), padded(columns), tuning.kinks);
      last_tuned_ = lines_[index].has_choices() ? index : last_tuned_;
    }
  }
  substitute(ranges, seeds);
  least_ = maxima(region);
  const auto is_open = [&](double bound) { return !(bound < tuning.enough); };
  double step = kFirstStep;
  for (int round = 0; round < tuning.rounds && last_tuned_ > 0 && !problem_.stop() &&
                      std::any_of(least_.begin(), least_.begin() + columns, is_open);
       ++round, step *= kStepDecay) {
    follow_best_points(region, step);
    substitute(ranges, seeds);
    std::ranges::transform(least_, maxima(region), least_.begin(),
                           [](double known, double found) { return std::fmin(known, found); });
  }
  return least_;
}

void BackSubstitution::narrow(Ranges& ranges, std::span<const Index> units, const InputSet& region,
                              Tuning tuning) {
  const size_t most = most_columns() / 2;
  for (size_t begin = 0; begin < units.size() && (begin == 0 || !problem_.stop()); begin += most) {
    const auto some = units.subspan(begin, smaller(most, units.size() - begin));
    seeds_.clear();
    for (const Index unit : some) {
      seeds_.push_back({unit, std::ssize(seeds_), -1});
      seeds_.push_back({unit, std::ssize(seeds_), 1});
    }
    const std::vector<double>& ends =
        tuned_maxima(ranges, seeds_, std::ssize(seeds_), region, tuning);
    for (size_t i = 0; i < some.size(); ++i) {
      Interval& range = ranges.units[some[i]].range;
      range = intersection(range, {-ends[2 * i], ends[2 * i + 1]});
    }
  }
}

}  // namespace kinkbound::proof
