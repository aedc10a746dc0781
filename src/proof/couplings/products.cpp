// x y = x0 y0 + y0 (x - x0) + x0 (y - y0) + (x - x0)(y - y0), and its tangent is y dx + x dy: two
// units, each with the other factor's range for its slopes.
#include <map>

#include "proof/couplings/rules.hpp"

namespace kinkbound::proof {
namespace {

using Product = GraphBuilder::Product;

/// One factor of a product, about its center.
struct Factor {
  Index entry;
  double center;
  Interval moves;
};

/// The rows of one sum of products, in the making.
struct SumOfProducts {
  // McCormick's planes take dx dy as -a dy, give or take b dx and a constant. That is chosen to
  // shrink the larger of the two linear terms, which later sums would add to with one sign.
  void add(Factor x, Factor y) {
    if (std::abs(x.center) * magnitude(y.moves) < std::abs(y.center) * magnitude(x.moves)) {
      std::swap(x, y);
    }
    const double lean = x.center / magnitude(x.moves);
    const double share = std::isnan(lean) ? 0 : std::clamp(lean, -1.0, 1.0);
    const double a = share * magnitude(x.moves);
    const double b = share * magnitude(y.moves);
    double least = kUnproved;
    double most = -kUnproved;
    for (const double dx : {x.moves.low, x.moves.high}) {
      for (const double dy : {y.moves.low, y.moves.high}) {
        const Interval rest = dy * (Interval(dx) + Interval(a));
        least = smaller(least, (rest + b * Interval(dx)).low);
        most = larger(most, (rest - b * Interval(dx)).high);
      }
    }
    remainder = remainder + Interval{least, most};
    slopes[x.entry] = slopes[x.entry] + Interval(y.center);
    slopes[y.entry] = slopes[y.entry] + Interval(x.center) - Interval(a);
    tilts[x.entry] = tilts[x.entry] + Interval(b);
  }

  void add_square(const Factor& x) {
    remainder = remainder + square(x.moves);
    slopes[x.entry] = slopes[x.entry] + 2 * Interval(x.center);
  }

  std::map<Index, Interval> slopes;
  std::map<Index, Interval> tilts;
  Interval remainder{0};
};

void bound_sum(std::span<const Product> terms, std::span<const Interval> ranges, Index output,
               CouplingBounds& bounds) {
  const auto factor = [&](Index k) {
    return Factor{k, bounds.center[k], ranges[k] - Interval(bounds.center[k])};
  };
  Interval& values = bounds.values[output];
  Interval at_center(0);
  SumOfProducts sum;
  for (const auto& [unused, left, right] : terms) {
    values = values + (left == right ? square(ranges[left]) : ranges[left] * ranges[right]);
    at_center = at_center + bounds.center[left] * Interval(bounds.center[right]);
    left == right ? sum.add_square(factor(left)) : sum.add(factor(left), factor(right));
  }
  const auto rounded = [&](const std::map<Index, Interval>& weights) {
    std::vector<SparseRows<double>::Entry> entries;
    for (const auto& [k, weight] : weights) {
      entries.push_back({static_cast<std::int32_t>(k), rough(weight)});
      const double error = magnitude((weight - Interval(rough(weight))) * factor(k).moves);
      sum.remainder = sum.remainder + Interval{-error, error};
    }
    return entries;
  };
  Plane::Row row{rounded(sum.slopes), 0, rounded(sum.tilts)};
  if (is_worth_a_row(sum.remainder, values)) {
    bounds.plane.set_row(output, std::move(row), at_center, sum.remainder);
  } else {
    bounds.plane.set_level_row(output, values);
  }
}

}  // namespace

CouplingBounds coupling_bounds(const Products& rule, PreActivation& u) {
  const std::span<const Interval> ranges = u.ranges();
  const Index size = std::ssize(ranges);
  CouplingBounds bounds(size, 1);
  bounds.center = middles_of(ranges);
  std::vector<Index> moved;
  std::vector<Interval> slopes;
  SparseRows<double> sums;
  sums.reset(2 * std::ssize(rule.terms));
  auto next = rule.terms.begin();
  for (Index output = 0; output < size; ++output) {
    const auto first = next;
    for (; next != rule.terms.end() && next->output == output; ++next) {
      for (const auto& [factor, other] :
           {std::pair(next->left, next->right), std::pair(next->right, next->left)}) {
        sums.add(std::ssize(moved), 1);
        moved.push_back(factor);
        slopes.push_back(ranges[other]);
      }
    }
    sums.end_row();
    bound_sum({first, next}, ranges, output, bounds);
  }
  if (std::ranges::all_of(slopes, is_bounded)) {
    bounds.add_tangent = [size, slopes = std::move(slopes),
                          pick = LinearOperator::gather(moved, size),
                          add = LinearOperator::sparse(std::move(sums))](
                             TangentBuilder& builder, Index du, Forms /*forms*/) {
      return slopes.empty() ? builder.sum({}, size)
                            : builder.sum({{builder.units({{du, pick}}, slopes), add}}, size);
    };
  }
  return bounds;
}

}  // namespace kinkbound::proof
