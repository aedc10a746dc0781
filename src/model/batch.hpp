// A batch of vectors at every node of a graph, and its way through the linear steps.
#pragma once

#include <algorithm>
#include <utility>

#include "model/graph.hpp"

namespace kinkbound {

template <typename T>
class GraphBatch {
 public:
  /// `nodes` must outlive it.
  explicit GraphBatch(const std::vector<GraphNode>& nodes)
      : nodes_(nodes), last_reader_(last_readers(nodes)), blocks_(nodes.size()) {}

  void resize(Index columns) {
    for (size_t index = 0; index < nodes_.size(); ++index) {
      blocks_[index].resize(nodes_[index].size(), columns);
    }
  }

  /// One row an entry, and one column a vector.
  MatrixOf<T>& operator[](Index node) { return blocks_[node]; }
  const MatrixOf<T>& operator[](Index node) const { return blocks_[node]; }
  MatrixOf<T>& output() { return blocks_.back(); }

  /// From the block of the input up to that of node `last`, which by default is the output.
  /// at_node(index) finds the sum of the node's terms in its block, and leaves its values there.
  template <typename AtNode>
  void forward(const AtNode& at_node, Index last = -1) {
    for (Index index = 1; index < (last < 0 ? std::ssize(nodes_) : last + 1); ++index) {
      pull(index);
      at_node(index);
    }
  }

  /// The transpose, from the block of the output down to that of the input.
  template <typename AtNode>
  void backward(const AtNode& at_node) {
    for (Index index = std::ssize(nodes_) - 1; index > 0; --index) {
      if (last_reader_[index] == index && index + 1 < std::ssize(nodes_)) {
        blocks_[index].setZero();
      }
      at_node(index);
      push(index);
    }
  }

  /// Sets a node's block to the sum of its terms.
  void pull(Index node) {
    bool add = false;
    for (const auto& [source, step] : nodes_[node].terms) {
      step.template apply<T>(blocks_[node], blocks_[source], std::exchange(add, true));
    }
    if (!add) {
      blocks_[node].setZero();
    }
  }

  /// The transpose: adds a node's block to its sources'. Nodes must push from the last to the
  /// first.
  void push(Index node) {
    const std::vector<GraphTerm>& terms = nodes_[node].terms;
    for (auto term = terms.begin(); term != terms.end(); ++term) {
      const bool add =
          last_reader_[term->source] != node ||
          std::ranges::find(terms.begin(), term, term->source, &GraphTerm::source) != term;
      term->step.template apply_transposed<T>(blocks_[term->source], blocks_[node], add);
    }
    if (node == 1 && last_reader_[0] == 0) {
      blocks_[0].setZero();
    }
  }

 private:
  const std::vector<GraphNode>& nodes_;
  std::vector<Index> last_reader_;
  std::vector<MatrixOf<T>> blocks_;
};

}  // namespace kinkbound
