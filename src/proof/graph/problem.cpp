#include "proof/graph/problem.hpp"

#include <algorithm>
#include <cmath>

#include "proof/arithmetic/extremes.hpp"
#include "proof/graph/unit_bounds.hpp"

namespace kinkbound::proof {
namespace {

/// More than 2^60 operations can lose.
constexpr double kLostToUnderflow = 1e-305;

void fill_in_fixed_inputs(std::vector<GraphNode>& nodes, Domain& box) {
  std::vector<Index> free;
  std::vector<Index> sources(box.lower().size(), -1);
  Vector fixed = box.lower();
  for (Index k = 0; k < fixed.size(); ++k) {
    if (box.lower()[k] < box.upper()[k]) {
      sources[k] = std::ssize(free);
      free.push_back(k);
      fixed[k] = 0;
    }
  }
  if (free.size() == sources.size()) {
    return;
  }
  for (GraphNode& node : nodes) {
    for (GraphTerm& term : node.terms) {
      ++term.source;
    }
  }
  nodes[0] = {{{0, LinearOperator::gather(sources, std::ssize(free))}}, fixed, {}, {}};
  nodes.insert(nodes.begin(), {{}, Vector::Zero(std::ssize(free)), {}, {}});
  box = Domain::box(box.lower()(free), box.upper()(free));
}

void pick_outputs(std::vector<GraphNode>& nodes, const Question& question) {
  SparseRows<double> row;
  row.reset(nodes.back().size());
  if (question.margin) {
    const auto [first, second] = *question.margin;
    row.add(smaller(first, second), first < second ? 1 : -1);
    row.add(larger(first, second), first < second ? -1 : 1);
  } else if (question.output) {
    row.add(*question.output, 1);
  } else {
    return;
  }
  row.end_row();
  nodes.push_back(
      {{{std::ssize(nodes) - 1, LinearOperator::sparse(row)}}, Vector::Zero(1), {}, {}});
}

// No norm falls when an entry grows, so a factor that is rounded up gives an upper bound.
void scale_outputs(std::vector<GraphNode>& nodes, const Question& question) {
  if (question.output_scale.size() == 0) {
    return;
  }
  const Index first = question.margin ? question.margin->first : question.output.value_or(0);
  Vector factors = question.output_scale.segment(first, nodes.back().size());
  for (double& factor : factors) {
    const double inverse = 1 / factor;
    factor = std::fma(inverse, factor, -1) < 0 ? std::nextafter(inverse, 2 * inverse) : inverse;
  }
  nodes.push_back({{{std::ssize(nodes) - 1, LinearOperator::diagonal(factors)}},
                   Vector::Zero(factors.size()),
                   {},
                   {}});
}

Vector scales_of_free_inputs(const Question& question, Index inputs) {
  const Domain& domain = question.domain;
  Vector scales(inputs);
  Index free = 0;
  for (Index k = 0; k < inputs; ++k) {
    if (domain.kind() != Domain::Kind::box || domain.lower()[k] < domain.upper()[k]) {
      const bool varies = question.inputs.empty() || std::ranges::binary_search(question.inputs, k);
      const double scale = question.input_scale.size() > 0 ? question.input_scale[k] : 1;
      scales[free++] = varies ? scale : 0;
    }
  }
  return scales.head(free);
}

}  // namespace

GraphProblem::GraphProblem(const Graph& graph, const Question& checked)
    : nodes(graph.nodes()), domain(checked.domain) {
  if (domain.kind() == Domain::Kind::box) {
    fill_in_fixed_inputs(nodes, domain);
  } else if (domain.kind() == Domain::Kind::sphere) {
    domain = Domain::ball(1, domain.center());
  }
  pick_outputs(nodes, checked);
  scale_outputs(nodes, checked);
  slices = {checked.norm, scales_of_free_inputs(checked, graph.inputs()),
            checked.output_norm.value_or(checked.norm), outputs()};
  number_entries();
}

GraphProblem::GraphProblem(std::vector<GraphNode> other_nodes, const GraphProblem& whole)
    : nodes(std::move(other_nodes)),
      slices(whole.slices),
      range_method(whole.range_method),
      stop(whole.stop) {
  number_entries();
}

void GraphProblem::note_general_node() {
  general = has_smooth_units = true;
  homogeneous = false;
}

void GraphProblem::note_unit(const Activation& activation) {
  const double size = steepest_slope(activation) + magnitude(value_range(activation, {0, 0}));
  underflow = larger(underflow, above(kLostToUnderflow * size));
  homogeneous = homogeneous && is_homogeneous(activation);
  has_smooth_units = has_smooth_units || !activation.is_piecewise_linear();
}

void GraphProblem::number_entries() {
  first_unit = first_value = {0};
  last_reader = last_readers(nodes);
  for (const GraphNode& node : nodes) {
    first_unit.push_back(first_unit.back() + (node.has_units() ? node.size() : 0));
    first_value.push_back(first_value.back() + node.size());
    longest_chain += 4 * node.size() * std::max<Index>(std::ssize(node.terms), 1);
    has_kinked_units = has_kinked_units || node.rule.has_kinks();
    node.rule.visit([](Affine) {}, [&](const Coupling&) { note_general_node(); },
                    [&](const Units& units) {
                      for (const Activation& activation : units.activations) {
                        activation.is_elementary() ? note_general_node() : note_unit(activation);
                      }
                    });
  }
}

Index GraphProblem::node_of(Index unit) const {
  return std::ranges::upper_bound(first_unit, unit) - first_unit.begin() - 1;
}

Index GraphProblem::node_of_value(Index value) const {
  return std::ranges::upper_bound(first_value, value) - first_value.begin() - 1;
}

const Activation& GraphProblem::activation_of(Index unit) const {
  const Index node = node_of(unit);
  return nodes[node].activation(unit - first_unit[node]);
}

double steepest_slope(const GraphNode& node) {
  double steepest = node.has_units() ? 0 : 1;
  for (const Activation& activation : node.activations()) {
    steepest = larger(steepest, steepest_slope(activation));
  }
  return steepest;
}

bool is_homogeneous(const Activation& activation) {
  const std::vector<double>& breakpoints = activation.breakpoints();
  return activation.is_piecewise_linear() && activation.parameter() == 0 &&
         (breakpoints.empty() || (breakpoints.size() == 1 && breakpoints[0] == 0));
}

Index longest_sum(const GraphNode& node) {
  Index length = 1;
  for (const GraphTerm& term : node.terms) {
    length += term.step.longest_row() + 1;
  }
  return length;
}

}  // namespace kinkbound::proof
