// x y = x0 y0 + y0 (x - x0) + x0 (y - y0) + (x - x0)(y - y0), and its tangent is y dx + x dy: two
// units, each with the other factor's range for its slopes.
#include <map>

#include "proof/couplings/rules.hpp"

namespace kinkbound::proof {
namespace {

using Product = GraphBuilder::Product;

void bound_sum(std::span<const Product> terms, std::span<const Interval> ranges, Index output,
               CouplingBounds& bounds) {
  const auto times = [](const Product& term, const auto& factor) {
    return term.left == term.right ? square(factor(term.left))
                                   : factor(term.left) * factor(term.right);
  };
  const Vector& center = bounds.center;
  Interval& values = bounds.values[output];
  Interval at_center(0);
  Interval remainder(0);
  std::map<Index, Interval> slopes;
  for (const Product& term : terms) {
    values = values + times(term, [&](Index k) { return ranges[k]; });
    at_center = at_center + times(term, [&](Index k) { return Interval(center[k]); });
    remainder = remainder + times(term, [&](Index k) { return ranges[k] - Interval(center[k]); });
    slopes[term.left] = slopes[term.left] + Interval(center[term.right]);
    slopes[term.right] = slopes[term.right] + Interval(center[term.left]);
  }
  Plane::Row row;
  for (const auto& [k, slope] : slopes) {
    row.direct.push_back({static_cast<std::int32_t>(k), rough(slope)});
    remainder = remainder + (slope - Interval(rough(slope))) * (ranges[k] - Interval(center[k]));
  }
  if (is_worth_a_row(remainder, values)) {
    bounds.plane.set_row(output, std::move(row), at_center, remainder);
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
