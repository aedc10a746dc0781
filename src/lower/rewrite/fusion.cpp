#include "lower/rewrite/fusion.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "lower/algebra.hpp"

namespace kinkbound::io::rewrite {
namespace {

using StepKind = LinearOperator::Kind;

/// Calls visit(row, column, value) for each entry that is not 0.
template <typename Visit>
void for_each_weight(const LinearOperator& step, const Visit& visit) {
  for (Index row = 0; row < step.rows(); ++row) {
    step.for_each_in_row(row, [&](Index column, double value) {
      if (value != 0) {
        visit(row, column, value);
      }
    });
  }
}

/// The column that each row copies. Empty unless all rows do just that.
std::vector<Index> copied_columns(const LinearOperator& step) {
  std::vector<Index> columns;
  bool copies = is_light(step);
  if (copies) {
    for_each_weight(step, [&](Index row, Index column, double value) {
      copies = copies && value == 1 && row == std::ssize(columns);
      columns.push_back(column);
    });
  }
  return copies && std::ssize(columns) == step.rows() ? columns : std::vector<Index>();
}

LinearOperator as_identity_if_it_is(const LinearOperator& step) {
  const std::vector<Index> columns = copied_columns(step);
  const bool in_place = std::ssize(columns) == step.cols() &&
                        std::ranges::adjacent_find(columns, std::greater_equal()) == columns.end();
  return in_place ? LinearOperator::identity(step.rows()) : step;
}

Index weight_count(const LinearOperator& step) {
  Index count = 0;
  for_each_weight(step, [&](Index, Index, double) { ++count; });
  return count;
}

class Fusion {
 public:
  explicit Fusion(const Graph& graph)
      : nodes_(graph.nodes()), readers_(nodes_.size()), row_lengths_(nodes_.size()) {
    for (const GraphNode& node : nodes_) {
      for (const GraphTerm& term : node.terms) {
        readers_[term.source].push_back(term.step);
      }
    }
  }

  /// `merge` gives the terms that replace one whose source is affine, or nothing.
  template <typename Merge>
  Graph run(const Merge& merge) {
    for (GraphNode& node : nodes_) {
      for (const GraphTerm& term : std::exchange(node.terms, {})) {
        const GraphNode& source = nodes_[term.source];
        std::optional<std::vector<GraphTerm>> terms;
        if (term.source > 0 && !source.has_units()) {
          terms = (this->*merge)(term);
        }
        if (!terms || !add_bias(node, term.step, source.bias)) {
          terms = {term};
        }
        std::ranges::for_each(*terms, [&](const GraphTerm& each) { add_term(node, each); });
      }
    }
    return rebuilt(nodes_);
  }

  std::optional<std::vector<GraphTerm>> through_light_steps(const GraphTerm& term) {
    const GraphNode& source = nodes_[term.source];
    const auto has_light_step = [](const GraphTerm& each) { return is_light(each.step); };
    if (source.terms.empty()) {
      return source.terms;
    }
    if (source.terms.size() == 1 && source.terms[0].step.kind() == StepKind::identity) {
      return {{{source.terms[0].source, term.step}}};
    }
    if (!is_light(term.step) || !std::ranges::all_of(source.terms, has_light_step)) {
      return std::nullopt;
    }
    const std::vector<Index>& lengths = row_lengths(term.source);
    Index growth = 0;
    for_each_weight(term.step, [&](Index, Index column, double) { growth += lengths[column] - 1; });
    const bool frees_source = readers_[term.source].size() == 1;
    if (growth > (frees_source ? std::reduce(lengths.begin(), lengths.end()) : 0)) {
      return std::nullopt;
    }
    bool rounded = false;
    std::vector<GraphTerm> terms;
    for (const GraphTerm& inner : source.terms) {
      terms.push_back({inner.source, shaped::combined(term.step, {&inner.step, 1}, rounded)});
    }
    return rounded ? std::nullopt : std::optional(terms);
  }

  /// Where a dense layer is only cut into parts, each part takes its own rows.
  std::optional<std::vector<GraphTerm>> into_dense_rows(const GraphTerm& term) {
    const GraphNode& source = nodes_[term.source];
    const auto is_dense = [](const GraphTerm& each) { return each.step.kind() == StepKind::dense; };
    if (!std::ranges::all_of(source.terms, is_dense)) {
      return std::nullopt;
    }
    Index rows_read = 0;
    for (const LinearOperator& reader : readers_[term.source]) {
      rows_read += reader.rows();
      if (rows_read > source.size() || copied_columns(reader).empty()) {
        return std::nullopt;
      }
    }
    const std::vector<Index> rows = copied_columns(term.step);
    std::vector<GraphTerm> terms;
    for (const GraphTerm& inner : source.terms) {
      terms.push_back({inner.source, LinearOperator::dense(inner.step.weight()(rows, Eigen::all))});
    }
    return terms;
  }

 private:
  const std::vector<Index>& row_lengths(Index index) {
    std::vector<Index>& lengths = row_lengths_[index];
    if (lengths.empty()) {
      lengths.resize(nodes_[index].size());
      for (const GraphTerm& term : nodes_[index].terms) {
        for_each_weight(term.step, [&](Index row, Index, double) { ++lengths[row]; });
      }
    }
    return lengths;
  }

  /// Changes nothing, and is false, if the sum would round.
  static bool add_bias(GraphNode& node, const LinearOperator& step, const Vector& bias) {
    if (bias.isZero(0)) {
      return true;
    }
    bool rounded = false;
    Vector sum = shaped::applied(step, shaped::entries_of(bias), rounded);
    for (Index row = 0; row < sum.size(); ++row) {
      sum[row] = shaped::exact_sum(sum[row], node.bias[row], rounded);
    }
    if (!rounded) {
      node.bias = std::move(sum);
    }
    return !rounded;
  }

  static void add_term(GraphNode& node, const GraphTerm& term) {
    if (!is_light(term.step)) {
      node.terms.push_back(term);
      return;
    }
    if (weight_count(term.step) == 0) {
      return;
    }
    for (GraphTerm& earlier : node.terms) {
      if (earlier.source == term.source && is_light(earlier.step)) {
        bool rounded = false;
        const LinearOperator sum = shaped::summed(earlier.step, term.step, rounded);
        if (!rounded) {
          earlier.step = as_identity_if_it_is(sum);
          return;
        }
      }
    }
    node.terms.push_back({term.source, as_identity_if_it_is(term.step)});
  }

  std::vector<GraphNode> nodes_;
  /// The steps that read each node, as they were at first.
  std::vector<std::vector<LinearOperator>> readers_;
  std::vector<std::vector<Index>> row_lengths_;
};

}  // namespace

bool is_light(const LinearOperator& step) {
  return step.kind() == StepKind::identity || step.kind() == StepKind::sparse ||
         std::min(step.rows(), step.cols()) == 1;
}

Graph rebuilt(const std::vector<GraphNode>& nodes) {
  GraphBuilder builder(nodes[0].size());
  return builder.finish(append_nodes(builder, GraphBuilder::input(), nodes));
}

Graph fused(const Graph& graph) {
  // Readers that the first pass has dropped no longer count in the second.
  const Graph once = Fusion(graph).run(&Fusion::through_light_steps);
  const Graph twice = Fusion(once).run(&Fusion::through_light_steps);
  return Fusion(twice).run(&Fusion::into_dense_rows);
}

}  // namespace kinkbound::io::rewrite
