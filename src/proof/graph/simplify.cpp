#include "proof/graph/simplify.hpp"

#include <map>

#include "proof/graph/maxima.hpp"
#include "proof/graph/unit_bounds.hpp"

namespace kinkbound::proof {
namespace {

using Nodes = std::vector<GraphNode>;

// On a bounded domain, an activation in a later layer stays where it is: its units get ranges by
// back-substitution, which give the maxima far narrower intervals than a linear node could.
void pool_before_activations(Nodes& nodes, const std::vector<MaxRound>& rounds, bool bounded) {
  std::vector<Index> readers(nodes.size());
  for (const GraphNode& node : nodes) {
    for (const GraphTerm& term : node.terms) {
      ++readers[term.source];
    }
  }
  Index movable = std::ranges::find_if(nodes, &GraphNode::has_units) - nodes.begin();
  for (const MaxRound& round : rounds) {
    const std::vector<Activation>& activations = nodes[round.source].activations();
    if ((!bounded || round.source == movable) && activations.size() == 1 &&
        readers[round.source] == 2 && readers[round.excess] == 1 &&
        !nodes[round.pooled].has_units() && inner_slopes(activations[0], kWholeLine).low >= 0) {
      std::swap(nodes[round.source].rule, nodes[round.pooled].rule);
      movable = round.pooled;
    }
  }
  if (const Index outputs = nodes.back().size(); nodes.back().has_units()) {
    nodes.push_back({{{std::ssize(nodes) - 1, LinearOperator::identity(outputs)}},
                     Vector::Zero(outputs),
                     {},
                     {}});
  }
}

/// A sum of values, which is rewritten exactly through the nodes that only move entries about.
class ExactSum {
 public:
  explicit ExactSum(const Nodes& nodes) : nodes_(nodes) {}

  /// Adds `factor` times the entry's terms.
  void add_terms(Index index, Index entry, double factor) {
    constexpr double kLargestFactor = 0x1p16;
    for (const GraphTerm& term : nodes_[index].terms) {
      term.step.for_each_in_row(entry, [&](Index column, double weight) {
        int exponent = 0;
        const double size = std::abs(weight * factor);
        exact_ = exact_ && std::abs(std::frexp(weight, &exponent)) == 0.5 &&
                 size <= kLargestFactor && size >= 1 / kLargestFactor &&
                 std::fmod(size, 1 / kLargestFactor) == 0 && ++steps_ <= kMostSteps;
        if ((coefficients_[{term.source, column}] += weight * factor) == 0) {
          coefficients_.erase({term.source, column});
        }
      });
    }
  }

  /// Rewrites the latest value first, until all have cancelled or one cannot be rewritten.
  bool is_zero() {
    while (exact_ && !coefficients_.empty()) {
      const auto [value, factor] = *coefficients_.rbegin();
      const auto [index, entry] = value;
      const GraphNode& node = nodes_[index];
      if (index == 0 || node.has_units() || node.bias[entry] != 0 ||
          !std::ranges::all_of(node.terms, is_listed_by_rows)) {
        return false;
      }
      coefficients_.erase(value);
      add_terms(index, entry, factor);
    }
    return exact_;
  }

 private:
  static constexpr int kMostSteps = 256;

  const Nodes& nodes_;
  /// By node and entry.
  std::map<std::pair<Index, Index>, double> coefficients_;
  int steps_ = 0;
  bool exact_ = true;
};

/// Whether each pre-activation of `second` is `sign` times that of `first`.
bool are_twins(const Nodes& nodes, Index first, Index second, double sign) {
  bool same = nodes[first].size() == nodes[second].size();
  for (Index j = 0; same && j < nodes[first].size(); ++j) {
    ExactSum difference(nodes);
    difference.add_terms(first, j, sign);
    difference.add_terms(second, j, -1);
    same = sign * nodes[first].bias[j] == nodes[second].bias[j] && difference.is_zero();
  }
  return same;
}

bool share_twin_units(Nodes& nodes) {
  constexpr Index kMostNodesApart = 64;
  const NodeRule absolute = Activation::named("abs");
  std::vector<Index> earlier;
  bool changed = false;
  for (Index index = 1; index < std::ssize(nodes); ++index) {
    GraphNode& node = nodes[index];
    const bool even = node.rule == absolute;
    if ((!even && !node.rule.is_relu()) || !std::ranges::all_of(node.terms, is_listed_by_rows)) {
      continue;
    }
    for (const Index first :
         std::span(earlier).last(smaller(std::ssize(earlier), kMostNodesApart))) {
      if (nodes[first].rule != node.rule) {
        continue;
      }
      const bool equal = are_twins(nodes, first, index, 1);
      if (equal || are_twins(nodes, first, index, -1)) {
        if (equal || even) {
          node.terms.clear();
          node.bias.setZero();
        }
        node.terms.push_back({first, LinearOperator::identity(node.size())});
        node.rule = {};
        changed = true;
        break;
      }
    }
    if (node.has_units()) {
      earlier.push_back(index);
    }
  }
  return changed;
}

/// A file with one hidden layer has its convolutions written out as dense matrices.
bool leave_out_zeros(Nodes& nodes) {
  constexpr Index kLeastEntries = Index{1} << 22;
  bool changed = false;
  for (GraphNode& node : nodes) {
    for (GraphTerm& term : node.terms) {
      const bool large = term.step.kind() == LinearOperator::Kind::dense &&
                         term.step.weight().size() >= kLeastEntries;
      if (auto rows = large ? sparse_if_faster(term.step.weight()) : std::nullopt) {
        term.step = LinearOperator::sparse(std::move(*rows));
        changed = true;
      }
    }
  }
  return changed;
}

}  // namespace

bool simplify(GraphProblem& problem) {
  if (problem.general) {
    return false;
  }
  Nodes nodes = problem.nodes;
  const bool shared = share_twin_units(nodes);
  const std::vector<MaxRound> rounds = max_rounds(nodes);
  pool_before_activations(nodes, rounds, problem.domain.kind() != Domain::Kind::all);
  if (!leave_out_zeros(nodes) && !shared && rounds.empty()) {
    return false;
  }
  drop_unread(nodes);
  GraphProblem simpler(std::move(nodes), problem);
  simpler.domain = problem.domain;
  problem = std::move(simpler);
  return true;
}

}  // namespace kinkbound::proof
