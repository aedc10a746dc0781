// With z' and a' for a unit of the second network, its partner has z = z' + delta and a = a' + d,
// where d is delta times one of the activation's slopes (Paulsen et al., ReluDiff, 2020). The
// paired nodes compute the first network that way, so that back-substitution cancels what the two
// share.
#include "proof/values/graph.hpp"

#include <numeric>

#include "kinkbound/error.hpp"
#include "proof/graph/unit_bounds.hpp"

namespace kinkbound::proof {
namespace {

std::vector<Activation> unchanging_units() { return {Activation::piecewise_linear({}, {1})}; }

/// The factor of an entry that depends only on the same entry of the source, and else 0.
double own_factor(const LinearOperator& step, Index entry) {
  double factor = 0;
  bool alone = step.rows() == step.cols();
  step.for_each_in_row(entry, [&](Index column, double weight) {
    factor = column == entry ? weight : factor;
    alone = alone && (column == entry || weight == 0);
  });
  return alone ? factor : 0;
}

bool never_falls(const GraphNode& node) {
  return node.coupling() == nullptr &&
         std::ranges::all_of(node.activations(), [](const Activation& activation) {
           return !activation.is_elementary() && inner_slopes(activation, kWholeLine).low >= 0;
         });
}

bool rises_with_previous_node(const std::vector<GraphNode>& nodes) {
  const GraphNode& node = nodes.back();
  const Index previous = std::ssize(nodes) - 2;
  bool rises = previous > 0 && node.terms.size() == 1 && node.terms[0].source == previous &&
               never_falls(nodes[previous]);
  for (Index entry = 0; entry < node.size() && rises; ++entry) {
    rises = own_factor(node.terms[0].step, entry) > 0;
  }
  return rises;
}

/// The input, and for a round region a node that `ValueProblem` fills in.
std::vector<GraphNode> first_nodes(Index inputs, bool round) {
  std::vector<GraphNode> nodes(round ? 2 : 1, {{}, Vector::Zero(inputs), {}, {}});
  if (round) {
    nodes[1].terms.push_back({0, LinearOperator::identity(inputs)});
  }
  return nodes;
}

/// Returns the place of each of the graph's nodes.
std::vector<Index> append_copy(std::vector<GraphNode>& nodes, const Graph& graph, Index input) {
  std::vector<Index> places{input};
  for (GraphNode node : std::span(graph.nodes()).subspan(1)) {
    for (GraphTerm& term : node.terms) {
      term.source = places[term.source];
    }
    places.push_back(std::ssize(nodes));
    nodes.push_back(std::move(node));
  }
  return places;
}

Index append_sum(std::vector<GraphNode>& nodes, std::vector<GraphTerm> terms,
                 std::vector<Activation> activations = {}) {
  const Index size = terms[0].step.rows();
  nodes.push_back({std::move(terms), Vector::Zero(size), std::move(activations), {}});
  return std::ssize(nodes) - 1;
}

/// Row j is `factor` at column sources[j], unless that is negative.
LinearOperator picking_step(std::span<const Index> sources, Index columns, double factor) {
  std::vector<OutputGap> gaps;
  for (const Index source : sources) {
    gaps.push_back({source, -1});
  }
  return gaps_step(gaps, columns, factor);
}

void require_fitting(const NodePairing& pairing, const Graph& first, const Graph& second,
                     Index earlier) {
  bool fits = pairing.first > earlier && pairing.first < std::ssize(first.nodes()) &&
              pairing.second > 0 && pairing.second < std::ssize(second.nodes());
  const GraphNode& own = first.nodes()[fits ? pairing.first : 0];
  const GraphNode& other = second.nodes()[fits ? pairing.second : 0];
  fits = own.has_units() && other.has_units() && std::ssize(pairing.partners) == own.size();
  for (Index j = 0; j < own.size() && fits; ++j) {
    const Index partner = pairing.partners[j];
    fits =
        partner < 0 || (partner < other.size() && own.activation(j) == other.activation(partner));
  }
  if (!fits) {
    throw CertificateRejected("the certificate pairs units that do not match");
  }
}

Graph difference_graph(const Graph& first, const Graph& second, std::span<const OutputGap> gaps) {
  GraphBuilder builder(first.inputs());
  const auto term = [&](const Graph& graph, double sign) {
    return builder.apply(append_graph(builder, GraphBuilder::input(), graph),
                         gaps_step(gaps, graph.outputs(), sign));
  };
  const GraphBuilder::Value left = term(first, 1);
  return builder.finish(builder.add(left, term(second, -1)));
}

/// `firsts` are the first units of the four nodes. Returns j for a unit j with no partner, or -1.
std::vector<Index> append_pairs(const auto& partners, const UnitPair& firsts,
                                std::vector<UnitPair>& pairs) {
  const auto [own, other, probe, delta] = firsts;
  std::vector<Index> unpaired(partners.size(), -1);
  for (Index j = 0; j < std::ssize(unpaired); ++j) {
    if (partners[j] >= 0) {
      pairs.push_back({own + j, other + partners[j], probe + j, delta + j});
    } else {
      unpaired[j] = j;
    }
  }
  return unpaired;
}

}  // namespace

LinearOperator gaps_step(std::span<const OutputGap> gaps, Index outputs, double sign) {
  SparseRows<double> rows;
  rows.reset(outputs);
  for (const auto [plus, minus] : gaps) {
    for (const Index column : {smaller(plus, minus), larger(plus, minus)}) {
      if (column >= 0) {
        rows.add(column, column == plus ? sign : -sign);
      }
    }
    rows.end_row();
  }
  return LinearOperator::sparse(std::move(rows));
}

Graph gaps_graph(const Graph& graph, std::span<const OutputGap> gaps) {
  GraphBuilder builder(graph.inputs());
  return builder.finish(builder.apply(append_graph(builder, GraphBuilder::input(), graph),
                                      gaps_step(gaps, graph.outputs())));
}

std::vector<OutputGap> chosen_gaps(const Question& question, Index outputs) {
  if (question.margin) {
    return {{question.margin->first, question.margin->second}};
  }
  std::vector<OutputGap> gaps;
  for (Index output = 0; output < outputs; ++output) {
    if (question.output.value_or(output) == output) {
      gaps.push_back({output, -1});
    }
  }
  return gaps;
}

GraphProblem problem_with_ranged_outputs(const Graph& graph) {
  std::vector<GraphNode> nodes = graph.nodes();
  nodes.back().rule = unchanging_units();
  return {std::move(nodes), GraphProblem(graph, {})};
}

ValueGraph::ValueGraph(const Graph& graph, bool round)
    : judged_(graph), general_(first_general_node(graph.nodes()) != nullptr), joint_(graph, {}) {
  std::vector<GraphNode> nodes = first_nodes(graph.inputs(), round);
  append_copy(nodes, graph, std::ssize(nodes) - 1);
  const size_t least = round ? 3 : 2;
  for (; nodes.size() > least && rises_with_previous_node(nodes); nodes.pop_back()) {
    head_.insert(head_.begin(), nodes.back());
  }
  head_.insert(head_.begin(), {{}, {}, std::exchange(nodes.back().rule, unchanging_units()), {}});
  joint_ = GraphProblem(std::move(nodes), joint_);
  curved_ = joint_.has_smooth_units;
}

ValueGraph::ValueGraph(const Graph& first, const Graph& second, const Question& checked,
                       std::span<const NodePairing> pairing, bool round)
    : judged_(difference_graph(first, second, chosen_gaps(checked, first.outputs()))),
      norm_(judged_.outputs() == 1 ? Norm::linf : checked.norm),
      general_(first_general_node(judged_.nodes()) != nullptr),
      joint_(judged_, {}) {
  curved_ = joint_.has_smooth_units;
  pairing = pairing.first(general_ ? 0 : pairing.size());
  std::vector<GraphNode> nodes = first_nodes(first.inputs(), round);
  const Index input = std::ssize(nodes) - 1;
  const std::vector<Index> own = append_copy(nodes, first, input);
  const std::vector<Index> other = append_copy(nodes, second, input);
  const auto partners_step = [&](const NodePairing& paired, double factor) {
    return picking_step(paired.partners, second.nodes()[paired.second].size(), factor);
  };
  const auto same = [&](Index node) {
    return GraphTerm{node, LinearOperator::identity(nodes[node].size())};
  };
  const auto append_difference = [&](Index output) {
    const std::vector<OutputGap> gaps = chosen_gaps(checked, first.outputs());
    const Index gap = append_sum(nodes,
                                 {{output, gaps_step(gaps, first.outputs())},
                                  {other.back(), gaps_step(gaps, first.outputs(), -1)}},
                                 unchanging_units());
    if (norm_ != Norm::linf) {
      nodes[gap].rule = Activation::named(norm_ == Norm::l2 ? "square" : "abs");
      append_sum(nodes, {{gap, LinearOperator::dense(Matrix::Ones(1, std::ssize(gaps)))}},
                 unchanging_units());
    }
    return gap;
  };

  const Index first_probe = std::ssize(nodes);
  for (Index earlier = 0; const NodePairing& paired : pairing) {
    require_fitting(paired, first, second, std::exchange(earlier, paired.first));
    append_sum(nodes, {same(own[paired.first]), {other[paired.second], partners_step(paired, -1)}},
               unchanging_units());
  }
  first_twinned_ = append_difference(own.back());
  joint_ = GraphProblem(nodes, joint_);

  std::vector<Index> again = own;
  Index next = 0;
  Index units = joint_.units();
  for (Index index = 1; index < std::ssize(own) && !pairing.empty(); ++index) {
    GraphNode node = first.nodes()[index];
    for (GraphTerm& term : node.terms) {
      term.source = again[term.source];
    }
    if (!node.has_units()) {
      again[index] = std::ssize(nodes);
      nodes.push_back(std::move(node));
    } else if (next < std::ssize(pairing) && pairing[next].first == index) {
      const NodePairing& paired = pairing[next];
      GraphNode sums = nodes[other[paired.second]];
      sums.rule = {};
      node.terms.push_back({std::ssize(nodes), partners_step(paired, -1)});
      nodes.push_back(std::move(sums));
      nodes.push_back(std::move(node));
      const UnitPair firsts{joint_.first_unit[own[index]], joint_.first_unit[other[paired.second]],
                            joint_.first_unit[first_probe + next], units};
      const std::vector<Index> unpaired = append_pairs(paired.partners, firsts, pairs_);
      units += std::ssize(unpaired);
      std::vector<GraphTerm> terms{same(std::ssize(nodes) - 1),
                                   {other[paired.second], partners_step(paired, 1)}};
      if (std::ranges::count(unpaired, -1) < std::ssize(unpaired)) {
        terms.push_back({own[index], picking_step(unpaired, std::ssize(unpaired), 1)});
      }
      again[index] = append_sum(nodes, std::move(terms));
      ++next;
    }
  }
  if (!pairs_.empty()) {
    append_difference(again.back());
    paired_nodes_ = std::move(nodes);
  }
}

double ValueGraph::finished(Index goal, double raw) const {
  if (norm_ != Norm::linf) {
    const double size = norm_ == Norm::l2 ? above(std::sqrt(larger(raw, 0.0))) : raw;
    return goal == 0 ? size : 0;
  }
  const Index output = goal / 2;
  Interval values = goal % 2 == 0 ? Interval{-kUnproved, raw} : Interval{-raw, kUnproved};
  for (const GraphNode& node : head_) {
    const double factor = node.terms.empty() ? 1 : own_factor(node.terms[0].step, output);
    if (const double bias = node.terms.empty() ? 0 : node.bias[output]; factor != 1 || bias != 0) {
      values = {below(below(factor * values.low) + bias),
                above(above(factor * values.high) + bias)};
    }
    values = node.has_units() ? value_range(node.activation(output), values) : values;
  }
  return goal % 2 == 0 ? values.high : -values.low;
}

double ValueGraph::attained(Index goal, const Outputs& outputs, Index row) const {
  if (norm_ == Norm::linf) {
    return below(sign_of(goal) * outputs.value(row, goal / 2) - outputs.error(row, goal / 2));
  }
  const Vector sizes = (outputs.value.row(row).cwiseAbs() - outputs.error.row(row)).cwiseMax(0);
  const double largest = largest_entry(sizes);
  if (goal > 0 || !(largest > 0)) {
    return goal > 0 ? -kUnproved : 0;
  }
  const double length = norm_ == Norm::l2 ? (sizes / largest).norm() : (sizes / largest).sum();
  return larger(below(largest * (length * (1 - chain_error(sizes.size() + 4)))), 0.0);
}

}  // namespace kinkbound::proof
