// Copies a graph, with some of its nodes replaced by functions of sums of earlier entries.
#pragma once

#include "lower/rewrite/entries.hpp"

namespace kinkbound::io::rewrite {

/// One function of a few entries.
struct Piece {
  enum class Kind : std::uint8_t {
    square,
    silu,
    sigmoid,
    normalisation,
    direction,
    length,
    softmax,
    log_sum_exp,
    /// Its members are i, f, g, o and c.
    lstm_output
  };

  Kind kind;
  std::vector<Sum> members;
  double epsilon = 0;

  bool operator==(const Piece&) const = default;
};

/// Among the nodes of an Entry: the value `place` of the piece with this number.
constexpr Index piece_node(size_t number) { return -1 - static_cast<Index>(number); }

/// What a node's values are instead.
struct Replacement {
  std::vector<Piece> pieces;
  std::vector<Sum> values;
};

/// `replacements` goes by node.
Graph with_replacements(const std::vector<GraphNode>& nodes,
                        const std::map<Index, Replacement>& replacements);

}  // namespace kinkbound::io::rewrite
