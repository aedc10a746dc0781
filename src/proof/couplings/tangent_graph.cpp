#include "proof/couplings/tangent_graph.hpp"

#include <fmt/core.h>

#include "proof/couplings/curved_layer.hpp"

namespace kinkbound::proof {
namespace {

bool has_bounded_slopes(const GraphProblem& problem, const Ranges& ranges, Index index) {
  if (problem.nodes[index].coupling()) {
    return ranges.couplings[index]->add_tangent != nullptr;
  }
  return std::all_of(ranges.units.begin() + problem.first_unit[index],
                     ranges.units.begin() + problem.first_unit[index + 1],
                     [](const UnitBounds& unit) { return is_bounded(unit.slopes); });
}

}  // namespace

TangentBuilder::TangentBuilder(Index inputs) { sum({}, inputs); }

Index TangentBuilder::sum(std::vector<GraphTerm> terms, Index size) {
  nodes_.push_back({std::move(terms), Vector::Zero(size), {}, {}});
  return std::ssize(nodes_) - 1;
}

Index TangentBuilder::units(std::vector<GraphTerm> terms, std::span<const Interval> slopes) {
  // It is never applied, and has no kink from which anything could guess at the slopes.
  static const Activation placeholder = Activation::named("identity");
  const Index node = sum(std::move(terms), std::ssize(slopes));
  nodes_[node].rule = placeholder;
  for (const Interval& range : slopes) {
    ranges_.units.push_back({.slopes = range});
  }
  return node;
}

Index TangentBuilder::tied_units(std::vector<GraphTerm> terms, std::span<const Interval> slopes,
                                 Index group) {
  std::vector<Interval> repeated;
  for (const Interval& range : slopes) {
    if (group > 1 && range.low < range.high) {
      ties_.push_back({std::ssize(ranges_.units) + std::ssize(repeated), group});
    }
    repeated.insert(repeated.end(), group, range);
  }
  return units(std::move(terms), repeated);
}

std::optional<TangentGraph> tangent_graph(const GraphProblem& problem, const Ranges& ranges,
                                          Index last, const JacobianSlices& slices, Forms forms,
                                          CurvedLayer* curved) {
  std::vector<bool> needed(last + 1);
  needed[last] = true;
  for (Index index = last; index > 0; --index) {
    for (const GraphTerm& term : problem.nodes[index].terms) {
      needed[term.source] = needed[term.source] || needed[index];
    }
  }
  TangentBuilder builder(problem.inputs());
  std::vector<Index> places(last + 1);
  std::vector<Index> origins;
  for (Index index = 1; index <= last; ++index) {
    const GraphNode& node = problem.nodes[index];
    if (!needed[index]) {
      continue;
    }
    if (index < last && !has_bounded_slopes(problem, ranges, index)) {
      return std::nullopt;
    }
    std::vector<GraphTerm> terms = node.terms;
    for (GraphTerm& term : terms) {
      term.source = places[term.source];
    }
    if (index == last || !node.has_units()) {
      places[index] = builder.sum(std::move(terms), node.size());
    } else if (forms == Forms::curved && curved != nullptr && curved->applies() &&
               curved->node() == index) {
      places[index] = curved->add_tangent(builder, ranges);
    } else if (node.coupling()) {
      places[index] =
          ranges.couplings[index]->add_tangent(builder, builder.sum(std::move(terms), node.size()),
                                               forms == Forms::curved ? Forms::by_size : forms);
    } else {
      std::vector<Interval> slopes;
      for (Index unit = problem.first_unit[index]; unit < problem.first_unit[index + 1]; ++unit) {
        slopes.push_back(ranges.units[unit].slopes);
      }
      places[index] = builder.units(std::move(terms), slopes);
      origins.resize(places[index], -1);
      origins.push_back(index);
    }
  }
  origins.resize(builder.nodes_.size(), -1);
  TangentGraph graph{GraphProblem(std::move(builder.nodes_), problem), std::move(builder.ranges_),
                     std::move(origins)};
  graph.problem.slices = slices;
  graph.problem.ties = std::move(builder.ties_);
  return graph;
}

std::string why_unbounded(const GraphProblem& problem, const Ranges& ranges) {
  const char* remedy =
      problem.domain.kind() == Domain::Kind::all ? "a box or a ball" : "a smaller region";
  for (Index index = 1; index < problem.size() && !ranges.empty; ++index) {
    if (has_bounded_slopes(problem, ranges, index)) {
      continue;
    }
    const GraphNode& node = problem.nodes[index];
    const bool grows = node.rule.visit(
        [](Affine) { return true; },
        [](const Units& units) {
          return units[0].kind() == Activation::Kind::square ||
                 units[0].kind() == Activation::Kind::exp;
        },
        [](const Coupling& coupling) { return std::holds_alternative<Products>(coupling.rule); });
    return fmt::format(
        "no finite bound was proved: the gain of {} is unbounded, since what it takes {}. Give {} "
        "as `domain`",
        node_title(problem.nodes, node), grows ? "has no bound" : "may reach 0", remedy);
  }
  return fmt::format(
      "no finite bound was proved: the gains multiply to beyond the range of float64. Give {} as "
      "`domain`",
      remedy);
}

}  // namespace kinkbound::proof
