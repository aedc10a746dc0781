// The part of RangeFinder that only a general graph needs.
//
// On R^d, back-substitution starts only from a node all of whose paths to the input end at a level
// node: one whose values are bounded with no regard to its pre-activation, as a normalisation's
// are.
#include "proof/graph/ranges.hpp"

#include "proof/couplings/advice.hpp"
#include "proof/couplings/affine_distance.hpp"

namespace kinkbound::proof {

class RangeFinder::CoupledInput : public PreActivation {
 public:
  CoupledInput(RangeFinder& finder, Index node, const InputSet& region, const Ranges& ranges)
      : finder_(finder), problem_(finder.problem_), node_(node), region_(region), all_(ranges) {
    for (Index unit = problem_.first_unit[node]; unit < problem_.first_unit[node + 1]; ++unit) {
      ranges_.push_back(ranges.units[unit].range);
    }
  }

  [[nodiscard]] std::span<const Interval> ranges() const override { return ranges_; }

  std::vector<double> maxima(const SparseRows<double>& rows) override {
    std::vector<double> maxima(rows.rows(), kUnproved);
    const double work = static_cast<double>(rows.rows()) * finder_.column_work_;
    if (!finder_.enclosed_[node_] || work > finder_.work_left_) {
      return maxima;
    }
    finder_.work_left_ -= work;
    BackSubstitution& substitution = finder_.substitution_;
    for (Index begin = 0; begin < rows.rows() && !problem_.stop();) {
      const Index count = smaller(substitution.most_columns(), rows.rows() - begin);
      std::vector<Seed> seeds;
      for (Index column = 0; column < count; ++column) {
        for (const auto& [entry, weight] : rows.row(begin + column)) {
          seeds.push_back({problem_.first_unit[node_] + entry, column, weight});
        }
      }
      std::ranges::stable_sort(seeds, {}, &Seed::unit);
      substitution.run(all_, seeds, count);
      for (const double found : std::span(substitution.maxima(region_)).first(count)) {
        maxima[begin++] = std::fmin(found, kUnproved);
      }
    }
    return maxima;
  }

  Ball ball() override {
    return finder_.advice_ != nullptr ? finder_.advice_->ball(node_, all_) : Ball{};
  }

  double affine_distance(Index first, Index size) override {
    if (!distance_) {
      distance_.emplace(problem_, node_, finder_.safety_factor_);
    }
    return distance_->of_run(first, size);
  }

  Vector better_direction(Index first, const Vector& start) override {
    const auto support = [&](const Matrix& directions) {
      SparseRows<double> rows;
      rows.reset(std::ssize(ranges_));
      for (const auto& direction : directions.colwise()) {
        for (Index k = 0; k < direction.size(); ++k) {
          rows.add(first + k, -direction[k]);
        }
        rows.end_row();
      }
      return Vector(-Eigen::Map<const Vector>(maxima(rows).data(), directions.cols()));
    };
    const Vector found = finder_.advice_ != nullptr && finder_.enclosed_[node_]
                             ? finder_.advice_->direction(node_, first, start, support)
                             : Vector();
    return found.allFinite() ? found : Vector();
  }

 private:
  RangeFinder& finder_;
  const GraphProblem& problem_;
  Index node_;
  const InputSet& region_;
  const Ranges& all_;
  std::vector<Interval> ranges_;
  std::optional<AffineDistance> distance_;
};

void RangeFinder::pass_coupling(Index index, const InputSet& region, Ranges& ranges) {
  CoupledInput input(*this, index, region, ranges);
  if (std::ranges::any_of(input.ranges(), [](Interval u) { return u.low > u.high; })) {
    ranges.empty = true;
    return;
  }
  auto bounds = std::make_shared<CouplingBounds>(
      std::visit([&](const auto& rule) { return coupling_bounds(rule, input); },
                 problem_.nodes[index].coupling()->rule));
  bounds->plane.finish(input.ranges(), bounds->center, problem_.longest_chain);
  std::ranges::copy(bounds->values, values_.begin() + problem_.first_value[index]);
  ranges.couplings[index] = std::move(bounds);
}

void RangeFinder::pass_general(Index index, const InputSet& region, Ranges& ranges) {
  const GraphNode& node = problem_.nodes[index];
  ranges.couplings.resize(problem_.size());
  enclosed_.resize(problem_.size());
  enclosed_[0] = ranges.boxed;
  enclosed_[index] = std::ranges::all_of(
      node.terms, [&](const GraphTerm& term) { return enclosed_[term.source]; });
  if (enclosed_[index] && !ranges.boxed) {
    enclose_on_box(index, Interval(1), ranges);
  }
  if (!node.has_units()) {
    return;
  }
  const std::span<UnitBounds> units(&ranges.units[problem_.first_unit[index]], node.size());
  const std::span<const Interval> values(&values_[problem_.first_value[index]], node.size());
  unstable_.clear();
  for (Index j = 0; j < node.size(); ++j) {
    const Interval range = units[j].range = intersection(units[j].range, values[j]);
    if (enclosed_[index] && range.high - range.low > 1e-200 &&
        (node.coupling() != nullptr ||
         !UnitBounds{range, inner_slopes(node.activation(j), range)}.stable())) {
      unstable_.push_back(j);
    }
  }
  substitute_back(index, region, ranges);
  node.coupling() ? pass_coupling(index, region, ranges) : narrow_units(index, ranges);
  if (ranges.empty) {
    return;
  }
  const auto is_level = [](const UnitBounds& unit) {
    return unit.lower.slope == 0 && unit.upper.slope == 0;
  };
  enclosed_[index] =
      enclosed_[index] || (std::ranges::all_of(values, is_bounded) &&
                           (node.coupling() ? ranges.couplings[index]->plane.is_level()
                                            : std::ranges::all_of(units, is_level)));
  // The allowance for underflow takes a value to be no more than 2^60 times its absolute sum.
  for (Index j = 0; j < node.size() && enclosed_[index]; ++j) {
    double& sum = ranges.absolute_sums[problem_.first_value[index] + j];
    sum = larger(sum, 0x1p-60 * magnitude(values[j]));
  }
}

}  // namespace kinkbound::proof
