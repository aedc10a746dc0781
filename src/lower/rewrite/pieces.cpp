#include "lower/rewrite/pieces.hpp"

#include <algorithm>

namespace kinkbound::io::rewrite {
namespace {

class PieceWriter {
 public:
  using Value = GraphBuilder::Value;

  explicit PieceWriter(Index inputs) : builder_(inputs) {}

  void copy(const GraphNode& node, const Replacement* replacement) {
    builder_.name(node.name);
    std::vector<Value> terms;
    for (const auto& [source, step] : node.terms) {
      terms.push_back(builder_.apply(values_[source], step, terms.empty() ? node.bias : Vector()));
    }
    const Value sum = sums_.emplace_back(total(terms, node.bias));
    if (replacement != nullptr) {
      write(replacement->pieces);
      values_.push_back(value_of(replacement->values));
    } else {
      values_.push_back(builder_.follow(sum, node.rule));
    }
  }

  [[nodiscard]] Graph finish() const { return builder_.finish(values_.back()); }

 private:
  /// The first term holds the bias, if there is a term.
  Value total(const std::vector<Value>& terms, const Vector& bias) {
    if (terms.empty()) {
      const std::vector<Index> nothing(bias.size(), -1);
      return builder_.apply(values_[0], LinearOperator::gather(nothing, builder_.size(values_[0])),
                            bias);
    }
    Value sum = terms[0];
    for (const Value term : std::span(terms).subspan(1)) {
      sum = builder_.add(sum, term);
    }
    return sum;
  }

  [[nodiscard]] std::pair<Value, Index> located(Entry entry) const {
    if (entry.node >= 0) {
      return {(entry.activated ? values_ : sums_)[entry.node], entry.place};
    }
    const auto [value, first] = pieces_[-1 - entry.node];
    return {value, first + entry.place};
  }

  Value value_of(const std::vector<Sum>& sums) {
    // By the builder's node, and then by row and column.
    std::map<Index, std::map<std::pair<Index, Index>, double>> weights;
    Vector bias(std::ssize(sums));
    for (Index row = 0; row < bias.size(); ++row) {
      bias[row] = sums[row].constant;
      for (const auto& [entry, factor] : sums[row].terms) {
        const auto [value, column] = located(entry);
        weights[value.node][{row, column}] += factor;
      }
    }
    std::vector<Value> terms;
    for (const auto& [source, entries] : weights) {
      SparseRows<double> rows;
      rows.reset(builder_.size({source}));
      for (auto next = entries.begin(); rows.rows() < bias.size(); rows.end_row()) {
        for (; next != entries.end() && next->first.first == rows.rows(); ++next) {
          rows.add(next->first.second, next->second);
        }
      }
      terms.push_back(builder_.apply({source}, LinearOperator::sparse(std::move(rows)),
                                     terms.empty() ? bias : Vector()));
    }
    return total(terms, bias);
  }

  /// One node for pieces that differ only in their members, and how many values each has there.
  std::pair<Value, Index> node_for(const std::vector<const Piece*>& alike) {
    const Piece& first = *alike[0];
    const Index size = std::ssize(first.members);
    std::vector<Sum> members;
    if (first.kind == Piece::Kind::lstm_output) {
      for (Index k = 0; k < size; ++k) {
        std::ranges::transform(alike, std::back_inserter(members),
                               [&](const Piece* piece) { return piece->members[k]; });
      }
    } else {
      for (const Piece* piece : alike) {
        members.insert(members.end(), piece->members.begin(), piece->members.end());
      }
    }
    const Value x = value_of(members);
    switch (first.kind) {
      case Piece::Kind::square:
        return {builder_.activate(x, {Activation::named("square")}), 1};
      case Piece::Kind::silu:
        return {builder_.activate(x, {Activation::named("silu")}), 1};
      case Piece::Kind::sigmoid:
        return {builder_.activate(x, {Activation::named("sigmoid")}), 1};
      case Piece::Kind::normalisation:
        return {builder_.normalise(x, size, first.epsilon), size};
      case Piece::Kind::direction:
        return {builder_.direction(x, size, first.epsilon), size};
      case Piece::Kind::length:
        return {builder_.length(x, size), 1};
      case Piece::Kind::softmax:
        return {builder_.softmax(x, size), size};
      case Piece::Kind::log_sum_exp:
        return {builder_.log_sum_exp(x, size), 1};
      case Piece::Kind::lstm_output:
        break;
    }
    return {builder_.follow(x, Coupling{LstmOutput{}}), 1};
  }

  void write(const std::vector<Piece>& pieces) {
    std::map<std::tuple<Piece::Kind, size_t, double>, std::vector<const Piece*>> kinds;
    for (const Piece& piece : pieces) {
      kinds[{piece.kind, piece.members.size(), piece.epsilon}].push_back(&piece);
    }
    pieces_.resize(pieces.size());
    for (const auto& [key, alike] : kinds) {
      const auto [value, stride] = node_for(alike);
      for (Index k = 0; k < std::ssize(alike); ++k) {
        pieces_[alike[k] - pieces.data()] = {value, k * stride};
      }
    }
  }

  GraphBuilder builder_;
  std::vector<Value> sums_{GraphBuilder::input()};
  std::vector<Value> values_{GraphBuilder::input()};
  /// Where the values of the current node's pieces start.
  std::vector<std::pair<Value, Index>> pieces_;
};

}  // namespace

Graph with_replacements(const std::vector<GraphNode>& nodes,
                        const std::map<Index, Replacement>& replacements) {
  PieceWriter writer(nodes[0].size());
  for (Index index = 1; index < std::ssize(nodes); ++index) {
    const auto found = replacements.find(index);
    writer.copy(nodes[index], found != replacements.end() ? &found->second : nullptr);
  }
  return writer.finish();
}

}  // namespace kinkbound::io::rewrite
