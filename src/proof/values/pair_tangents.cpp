// A constant is a multiple of the last input. A unit of either network has the value a(p) + s (z -
// p) for any fixed p, where s is a secant's slope, and a pair's difference is a slope times its
// delta.
#include "proof/values/pair_tangents.hpp"

#include <numeric>

#include "proof/values/secants.hpp"

namespace kinkbound::proof {
namespace {

bool has_exact_values(const Activation& activation) {
  return is_homogeneous(activation) && std::ranges::all_of(activation.slopes(), [](double slope) {
           return slope == 0 || std::abs(slope) == 1;
         });
}

class TangentWriter {
 public:
  explicit TangentWriter(const Vector& middle) : inputs_(middle.size()) {
    nodes.push_back({{}, Vector::Zero(inputs_ + 1), {}, {}});
    add({{0, LinearOperator::gather(std::array{inputs_}, inputs_ + 1)}});
    std::vector<Index> first(inputs_);
    std::iota(first.begin(), first.end(), 0);
    add({{0, LinearOperator::gather(first, inputs_ + 1)}, constant(middle)});
  }

  static GraphTerm constant(const Vector& values) {
    return {1, LinearOperator::dense(Matrix(values))};
  }

  Index add(std::vector<GraphTerm> terms, std::vector<Activation> activations = {}) {
    const Index size = terms[0].step.rows();
    nodes.push_back({std::move(terms), Vector::Zero(size), std::move(activations), {}});
    return std::ssize(nodes) - 1;
  }

  Index add_anchored(std::vector<GraphTerm> terms, const GraphNode& node, const UnitBounds* units,
                     const UnitBounds* anchors) {
    Vector points(node.size());
    Vector values(node.size());
    for (Index j = 0; j < node.size(); ++j) {
      const double p = points[j] =
          std::clamp(anchors[j].range.low, units[j].range.low, units[j].range.high);
      values[j] = node.activation(j)(p);
      slopes.push_back({.slopes = secant_slopes(node.activation(j), {p, p}, units[j].range)});
    }
    terms.push_back(constant(-points));
    const LinearOperator same = LinearOperator::identity(node.size());
    const Index changes = add(std::move(terms), node.activations());
    if (std::ranges::all_of(node.activations(), has_exact_values)) {
      return add({{changes, same}, constant(values)});
    }
    // A value that is only enclosed is the slope of a unit whose input is 1.
    for (Index j = 0; j < node.size(); ++j) {
      slopes.push_back({.slopes = value_range(node.activation(j), {points[j], points[j]})});
    }
    const Index enclosed = add({constant(Vector::Ones(node.size()))}, node.activations());
    return add({{changes, same}, {enclosed, same}});
  }

  std::vector<GraphNode> nodes;
  std::vector<UnitBounds> slopes;

 private:
  Index inputs_;
};

}  // namespace

ValueProblem::Secants pair_tangents(const ValueProblem& problem, const Vector& middle,
                                    const Ranges& anchors) {
  const GraphProblem& paired = problem.paired().value();  // NOLINT: as the header demands
  const Index joint_size = problem.joint().size();
  const Index last = paired.size() - (joint_size - problem.graph().first_twinned());
  std::vector<bool> needed(last + 1);
  needed[last] = true;
  for (Index index = last; index > 0; --index) {
    for (const GraphTerm& term : paired.nodes[index].terms) {
      needed[term.source] = needed[term.source] || needed[index];
    }
  }
  TangentWriter writer(middle);
  std::vector<Index> places(last + 1, std::ssize(writer.nodes) - 1);
  for (Index index = 1; index <= last; ++index) {
    const GraphNode& node = paired.nodes[index];
    if (!needed[index]) {
      continue;
    }
    std::vector<GraphTerm> terms{TangentWriter::constant(node.bias)};
    for (const auto& [source, step] : node.terms) {
      terms.push_back({places[source], step});
    }
    const Index first = paired.first_unit[index];
    if (!node.has_units() || index == last) {
      places[index] = writer.add(std::move(terms));
    } else if (index >= joint_size) {
      const auto units = std::span(problem.ranges().units).subspan(first, node.size());
      writer.slopes.insert(writer.slopes.end(), units.begin(), units.end());
      places[index] = writer.add(std::move(terms), node.activations());
    } else {
      places[index] = writer.add_anchored(std::move(terms), node, &problem.ranges().units[first],
                                          &anchors.units[first]);
    }
  }
  GraphProblem tangents(std::move(writer.nodes), paired);
  Ranges ranges{std::move(writer.slopes), Vector::Zero(tangents.first_value.back())};
  return {std::move(tangents), std::move(ranges)};
}

}  // namespace kinkbound::proof
