#include "proof/graph/gain_core.hpp"

#include <numeric>

#include "proof/graph/signed_interval.hpp"
#include "proof/graph/unit_bounds.hpp"

namespace kinkbound::proof {
namespace {

/// A domain's bounds may be this large.
constexpr double kLargestCoreInput = 1e50;

struct SoleEntry {
  Index column = -1;
  double weight = 0;
};

/// The one weight in a row of the node's one step. None if it has more, or none.
std::optional<SoleEntry> sole_entry(const GraphNode& node, Index row) {
  SoleEntry entry;
  Index count = 0;
  if (node.terms.size() == 1) {
    node.terms[0].step.for_each_in_row(row, [&](Index column, double weight) {
      count += weight != 0 ? 1 : 0;
      entry = weight != 0 ? SoleEntry{column, weight} : entry;
    });
  }
  return count == 1 ? std::optional(entry) : std::nullopt;
}

/// Each output is a function of one entry of this node's pre-activation.
struct CoreExit {
  Index node;
  std::vector<Index> entries;
  std::vector<Interval> slopes;
};

CoreExit core_exit(const std::vector<GraphNode>& nodes) {
  const Index outputs = nodes.back().size();
  CoreExit found{std::ssize(nodes) - 1, std::vector<Index>(outputs), {}};
  std::iota(found.entries.begin(), found.entries.end(), 0);
  found.slopes.assign(outputs, {1, 1});
  for (CoreExit step = found;;) {
    for (Index i = 0; i < outputs; ++i) {
      const std::optional<SoleEntry> entry = sole_entry(nodes[step.node], step.entries[i]);
      if (!entry) {
        return found;
      }
      step.entries[i] = entry->column;
      step.slopes[i] = interval_product(step.slopes[i], {entry->weight, entry->weight});
    }
    step.node = nodes[step.node].terms[0].source;
    const GraphNode& node = nodes[step.node];
    if (node.coupling()) {
      return found;
    }
    if (node.has_units()) {
      for (Index i = 0; i < outputs; ++i) {
        step.slopes[i] = interval_product(
            step.slopes[i], inner_slopes(node.activation(step.entries[i]), kWholeLine));
      }
      found = step;
    }
  }
}

/// Entry j of this node's value is a function of input j, and later nodes read no earlier one.
struct CoreEntrance {
  Index node = 0;
  std::vector<Interval> values;
  std::vector<Interval> slopes;
};

Interval input_range(const Domain& domain, Index j) {
  if (domain.kind() == Domain::Kind::box) {
    return {domain.lower()[j], domain.upper()[j]};
  }
  return domain.kind() == Domain::Kind::ball ? Interval{below(domain.center()[j] - domain.radius()),
                                                        above(domain.center()[j] + domain.radius())}
                                             : kWholeLine;
}

/// The last one before node `end` at which some slope changes on the domain, or else the input.
CoreEntrance core_entrance(const std::vector<GraphNode>& nodes, const Domain& domain, Index end) {
  const Index inputs = nodes[0].size();
  const std::vector<Index> readers = last_readers(nodes);
  CoreEntrance found;
  for (Index j = 0; j < inputs; ++j) {
    found.values.push_back(input_range(domain, j));
    found.slopes.emplace_back(1, 1);
  }
  for (CoreEntrance step = found; ++step.node < end;) {
    const GraphNode& node = nodes[step.node];
    if (node.coupling() || node.size() != inputs || readers[step.node - 1] != step.node) {
      break;
    }
    bool bends = false;
    for (Index j = 0; j < inputs; ++j) {
      const std::optional<SoleEntry> entry = sole_entry(node, j);
      if (!entry || entry->column != j) {
        return found;
      }
      Interval range{node.bias[j], node.bias[j]};
      add_multiple(range, entry->weight, step.values[j]);
      const Interval own =
          node.has_units() ? inner_slopes(node.activation(j), range) : Interval{1, 1};
      bends = bends || own.low < own.high;
      step.values[j] = node.has_units() ? value_range(node.activation(j), range) : range;
      step.slopes[j] =
          interval_product(interval_product(step.slopes[j], {entry->weight, entry->weight}), own);
    }
    found = bends ? step : found;
  }
  return found;
}

Domain domain_around(const std::vector<Interval>& values) {
  Vector lower(std::ssize(values));
  Vector upper(lower.size());
  for (Index j = 0; j < lower.size(); ++j) {
    lower[j] = values[j].low;
    upper[j] = values[j].high;
  }
  const bool fits =
      (lower.array() >= -kLargestCoreInput && upper.array() <= kLargestCoreInput).all();
  return fits && lower != upper ? Domain::box(std::move(lower), std::move(upper)) : Domain();
}

}  // namespace

std::optional<GainCore> gain_core(const Graph& graph, const Domain& domain) {
  const std::vector<GraphNode>& all = graph.nodes();
  CoreExit exit = core_exit(all);
  CoreEntrance entrance = core_entrance(all, domain, exit.node);
  if (entrance.node == 0 && exit.node + 1 == std::ssize(all)) {
    return std::nullopt;
  }
  std::vector<GraphNode> nodes(all.begin() + entrance.node, all.begin() + exit.node + 1);
  for (GraphNode& node : nodes) {
    for (GraphTerm& term : node.terms) {
      term.source -= entrance.node;
    }
  }
  nodes.back().rule = {};
  GraphBuilder builder(graph.inputs());
  GraphBuilder::Value outputs = append_nodes(builder, GraphBuilder::input(), nodes);
  outputs = builder.apply(outputs, LinearOperator::gather(exit.entries, builder.size(outputs)));
  return GainCore{builder.finish(outputs),
                  entrance.node > 0 ? domain_around(entrance.values) : domain,
                  std::move(entrance.slopes), std::move(exit.slopes)};
}

}  // namespace kinkbound::proof
