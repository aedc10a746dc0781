#include "proof/diff/crude.hpp"

#include "model/question.hpp"
#include "proof/arithmetic/rounding.hpp"
#include "proof/graph/unit_bounds.hpp"
#include "proof/witness/value_point.hpp"

namespace kinkbound::proof {

DomainCell cell_of(const Domain& domain, Index inputs) {
  if (domain.kind() == Domain::Kind::all) {
    return {Vector::Zero(inputs), Vector::Ones(inputs), true};
  }
  if (domain.kind() != Domain::Kind::box) {
    return {domain.center(), Vector::Constant(inputs, domain.radius()), true};
  }
  DomainCell cell{domain.lower() / 2 + domain.upper() / 2, Vector(inputs)};
  for (Index k = 0; k < inputs; ++k) {
    const double radius =
        larger(domain.upper()[k] - cell.center[k], cell.center[k] - domain.lower()[k]);
    cell.radii[k] = radius > 0 ? above(radius) : 0;
  }
  return cell;
}

double slope_by_units(const Network& network, const Question& checked) {
  Norm dual = Norm::l2;
  if (checked.norm != Norm::l2) {
    dual = checked.norm == Norm::l1 ? Norm::linf : Norm::l1;
  }
  Vector output(chosen_outputs(network, checked));
  double sum = 0;
  for (Index unit = 0; unit < network.width(); ++unit) {
    for (Index k = 0; k < output.size(); ++k) {
      output[k] = checked.margin
                      ? round_up(abs(chosen_entry(network.output_weight, checked, 0, unit)))
                      : network.output_weight(checked.output.value_or(k), unit);
    }
    const double row = length_above(network.hidden_weight.row(unit).transpose(), dual);
    const double gain = above(row * length_above(output, checked.norm));
    sum = above(sum + above(gain * steepest_slope(network.activation(unit))));
  }
  return std::fmin(sum, kUnproved);
}

double bound_from_center(const Network& network, const Question& checked, double lipschitz) {
  auto [center, radii, round] = cell_of(checked.domain, network.inputs());
  double distance = largest_entry(radii);
  if (checked.domain.kind() == Domain::Kind::sphere) {
    center[0] = 1;
    distance = checked.metric == Metric::chord ? 2 : 3.1416;
  } else if (checked.norm == Norm::l1) {
    distance = (round ? norm_above : sum_above)(radii.data(), radii.size());
  } else if (checked.norm == Norm::l2 && !round) {
    distance = norm_above(radii.data(), radii.size());
  }
  const std::optional<ExactPoint> exact = domain_point(center, checked.domain);
  if (!exact) {
    return kUnproved;
  }
  const double there = point_value(network, checked, *exact).size.high;
  return lipschitz == 0 ? there : above(there + above(lipschitz * distance));
}

// a s(z) - a' s(z') = a (s(z) - s(z')) + (a - a') s(z').
double bound_by_changed_weights(const Network& first, const Network& second, const Domain& domain) {
  if (first.width() != second.width() || first.activations != second.activations ||
      first.skip.size() != second.skip.size()) {
    return kUnproved;
  }
  const DomainCell cell = cell_of(domain, first.inputs());
  const Vector sizes = cell.center.cwiseAbs() + cell.radii;
  double sum = (first.output_bias - second.output_bias).cwiseAbs().sum() + kUnderflow;
  for (Index row = 0; row < first.skip.rows() && first.skip.size() > 0; ++row) {
    sum += (first.skip.row(row) - second.skip.row(row)).cwiseAbs().dot(sizes);
  }
  for (Index j = 0; j < first.width(); ++j) {
    const auto row = second.hidden_weight.row(j);
    const double steepest = steepest_slope(first.activation(j));
    const double moved = (first.hidden_weight.row(j) - row).cwiseAbs().dot(sizes) +
                         std::abs(first.hidden_bias[j] - second.hidden_bias[j]) + kUnderflow;
    const double reach = row.cwiseAbs().dot(sizes) + std::abs(second.hidden_bias[j]) + kUnderflow;
    const double value =
        above(steepest * reach) + magnitude(value_range(first.activation(j), {0, 0}));
    sum += first.output_weight.col(j).cwiseAbs().sum() * above(steepest * moved) +
           (first.output_weight.col(j) - second.output_weight.col(j)).cwiseAbs().sum() * value;
  }
  return above(sum *
               (1 + chain_error(first.inputs() + 2 * (first.width() + first.outputs()) + 16)));
}

}  // namespace kinkbound::proof
