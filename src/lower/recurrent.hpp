// Recurrent layers, unrolled. Every reader calls these.
#pragma once

#include "lower/tensor_graph.hpp"

namespace kinkbound::io::shaped {

/// One direction of one layer.
struct Cell {
  enum class Kind : std::uint8_t { plain, gru, lstm };

  Kind kind;
  /// The letters of the gates, in the order of the weights' rows. An LSTM has i, f, g and o; a GRU
  /// has r for reset, z for update and n for new; a plain cell has h.
  std::string gates;
  /// One row for each unit of each gate.
  Tensor input_weight;
  Tensor state_weight;
  std::optional<Tensor> input_bias{};
  std::optional<Tensor> state_bias{};
  /// An LSTM's h is multiplied by this.
  std::optional<Tensor> projection{};
  /// As TensorGraph::activate names them.
  std::string gate_activation = "sigmoid";
  std::string activation = "tanh";
  /// Whether a GRU applies its reset gate after `state_weight`, or before it.
  bool resets_after = true;
};

/// Each is [batch, units]. Only an LSTM has c.
struct CellState {
  Tensor h;
  Tensor c{};
};

/// x is [batch, features].
CellState cell_step(TensorGraph& graph, const Cell& cell, const Tensor& x, const CellState& state);
CellState zero_state(const Cell& cell, Index batch);
/// Runs over x, which is [steps, batch, features], and leaves the last state in `state`. Returns
/// each step's h, as [steps, batch, units] in the order of x.
Tensor unroll(TensorGraph& graph, const Cell& cell, const Tensor& x, CellState& state,
              bool backwards);

}  // namespace kinkbound::io::shaped
