#include "proof/cells/kinks.hpp"

#include "proof/activations/smooth.hpp"

namespace kinkbound::proof {
namespace {

double absolute_slope(const Activation& activation, const KinkSide* sides) {
  if (!activation.is_piecewise_linear()) {
    // Its least slope, and the width of its slopes.
    return 3 * steepest_slope(activation);
  }
  const std::vector<double>& slopes = activation.slopes();
  double sum = std::abs(slopes[0]);
  for (size_t k = 0; k + 1 < slopes.size(); ++k) {
    sum += sides[k] == KinkSide::off ? 0 : std::abs(slopes[k + 1] - slopes[k]);
  }
  return sum * (1 + chain_error(std::ssize(slopes)));
}

}  // namespace

void list_row(const LinearOperator& step, Index row,
              std::vector<SparseRows<double>::Entry>& entries) {
  entries.clear();
  step.for_each_in_row(row, [&](Index column, double weight) {
    entries.push_back({static_cast<std::int32_t>(column), weight});
  });
}

Kinks::Kinks(const GraphProblem& problem) : problem_(problem) {
  for (const GraphNode& node : problem.nodes) {
    for (Index j = 0; j < node.size() && node.has_units(); ++j) {
      const Activation& activation = node.activation(j);
      const size_t own = activation.is_piecewise_linear() ? activation.breakpoints().size() : 1;
      first_.push_back(first_.back() + static_cast<std::int32_t>(own));
    }
  }
}

Index Kinks::piece(Index unit, std::span<const KinkSide> sides) const {
  Index passed = 0;
  for (Index kink = first_[unit]; kink < first_[unit + 1]; ++kink) {
    if (sides[kink] == KinkSide::open) {
      return -1;
    }
    passed += sides[kink] == KinkSide::on ? 1 : 0;
  }
  return passed;
}

double Kinks::absolute_jacobian(std::span<const KinkSide> sides) const {
  std::vector<Vector> sizes{problem_.slices.input_scales()};
  std::vector<bool> varies{true};
  for (Index index = 1; index < problem_.size(); ++index) {
    const GraphNode& node = problem_.nodes[index];
    Vector sums = Vector::Constant(node.size(), kLeastAbsoluteValue);
    bool fed = false;
    for (const auto& [source, step] : node.terms) {
      step.add_absolute(sums, sizes[source]);
      fed = fed || varies[source];
    }
    sums *= 1 + chain_error(longest_sum(node));
    bool sloped = !node.has_units();
    for (Index j = 0; j < node.size() && node.has_units(); ++j) {
      const Index unit = problem_.first_unit[index] + j;
      const Index known = piece(unit, sides);
      sloped = sloped || known < 0 || node.activation(j).slopes()[known] != 0;
      sums[j] = sums[j] * absolute_slope(node.activation(j), sides.data() + first_[unit]) +
                kLeastAbsoluteValue;
    }
    sizes.push_back(std::move(sums));
    varies.push_back(fed && sloped);
  }
  return varies.back() ? above(sum_above(sizes.back().data(), sizes.back().size())) : 0;
}

}  // namespace kinkbound::proof
