#include "lower/recurrent.hpp"

#include <algorithm>

#include "base/require.hpp"

namespace kinkbound::io::shaped {
namespace {

constexpr Index kMostCellSteps = 1024;

Index cell_units(const Cell& cell) {
  const Shape& shape = cell.input_weight.shape;
  require(shape.size() == 2 && cell.state_weight.rank() == 2 &&
              shape[0] % std::ssize(cell.gates) == 0 && cell.state_weight.shape[0] == shape[0],
          "its weights of {} and {} do not make {} gates", shape_text(shape),
          shape_text(cell.state_weight.shape), cell.gates.size());
  return shape[0] / std::ssize(cell.gates);
}

bool is_zero_constant(const Tensor& x) {
  return x.is_constant() && std::ranges::count(x.constants(), 0) == std::ssize(x.constants());
}

/// Each gate gets its own rows of the weights, so that no node has to be cut into parts.
class Gates {
 public:
  Gates(TensorGraph& graph, const Cell& cell, const Tensor& x)
      : graph_(graph), cell_(cell), x_(x), units_(cell_units(cell)) {}

  Tensor of_input(char gate) { return layer(gate, x_, cell_.input_weight, cell_.input_bias); }
  Tensor of_state(char gate, const Tensor& h) {
    return layer(gate, h, cell_.state_weight, cell_.state_bias);
  }

  Tensor activated(char gate, const Tensor& h, const std::string& activation) {
    const Tensor from_input = layer(gate, x_, cell_.input_weight, {});
    const Tensor sum = graph_.add(from_input, layer(gate, h, cell_.state_weight, {}));
    bool rounded = false;
    const Tensor bias =
        graph_.combined(shift(gate, cell_.input_bias), shift(gate, cell_.state_bias),
                        [&](double a, double b) { return exact_sum(a, b, rounded); });
    if (rounded) {
      graph_.assume_rounding();
    }
    return graph_.activate(graph_.add(sum, bias), activation);
  }

 private:
  Tensor rows(char gate, const Tensor& all) {
    const Index first = units_ * static_cast<Index>(cell_.gates.find(gate));
    return graph_.slice(all, 0, first, first + units_);
  }

  Tensor shift(char gate, const std::optional<Tensor>& bias) {
    return bias ? rows(gate, reshaped(*bias, {cell_.input_weight.shape[0]})) : scalar(0);
  }

  Tensor layer(char gate, const Tensor& x, const Tensor& weight,
               const std::optional<Tensor>& bias) {
    const Tensor product = is_zero_constant(x) ? scalar(0) : graph_.dense(x, rows(gate, weight));
    return graph_.add(product, shift(gate, bias));
  }

  TensorGraph& graph_;
  const Cell& cell_;
  const Tensor& x_;
  Index units_;
};

}  // namespace

CellState cell_step(TensorGraph& graph, const Cell& cell, const Tensor& x, const CellState& state) {
  const bool is_lstm = cell.kind == Cell::Kind::lstm;
  const CellState expected = zero_state(cell, x.rank() == 2 ? x.shape[0] : 1);
  require(x.rank() == 2 && x.shape[1] == cell.input_weight.shape[1] &&
              state.h.shape == expected.h.shape && (!is_lstm || state.c.shape == expected.c.shape),
          "shapes do not match: a cell with weights of {} is given {} and a state of {}",
          shape_text(cell.input_weight.shape), shape_text(x.shape), shape_text(state.h.shape));
  Gates gates(graph, cell, x);
  const auto gate = [&](char name) { return gates.activated(name, state.h, cell.gate_activation); };
  if (cell.kind == Cell::Kind::plain) {
    return {gates.activated('h', state.h, cell.activation)};
  }
  if (is_lstm) {
    const Tensor fresh = gates.activated('g', state.h, cell.activation);
    Tensor c = graph.multiply(gate('i'), fresh);
    if (!is_zero_constant(state.c)) {
      c = graph.add(c, graph.multiply(gate('f'), state.c));
    }
    const Tensor squashed = graph.activate(c, cell.activation);
    const Tensor h = graph.multiply(gate('o'), squashed);
    return {cell.projection ? graph.dense(h, *cell.projection) : h, c};
  }
  const Tensor reset = gate('r');
  const Tensor recalled = cell.resets_after ? graph.multiply(reset, gates.of_state('n', state.h))
                                            : gates.of_state('n', graph.multiply(reset, state.h));
  const Tensor fresh = graph.activate(graph.add(gates.of_input('n'), recalled), cell.activation);
  const Tensor update = gate('z');
  const Tensor renewed = graph.multiply(graph.subtract(scalar(1), update), fresh);
  return {is_zero_constant(state.h) ? renewed
                                    : graph.add(renewed, graph.multiply(update, state.h))};
}

CellState zero_state(const Cell& cell, Index batch) {
  const auto zeros = [&](Index width) {
    return constant({batch, width}, std::vector<double>(entry_count({batch, width})));
  };
  const Tensor c = zeros(cell_units(cell));
  return {zeros(cell.state_weight.shape[1]), c};
}

Tensor unroll(TensorGraph& graph, const Cell& cell, const Tensor& x, CellState& state,
              bool backwards) {
  require(x.rank() == 3, "shapes do not match: {} is no batch of sequences", shape_text(x.shape));
  const Index steps = x.shape[0];
  require(steps <= kMostCellSteps, "it has {} steps, over the limit of {}", steps, kMostCellSteps);
  std::vector<Tensor> outputs(steps);
  for (Index k = 0; k < steps; ++k) {
    const Index step = backwards ? steps - 1 - k : k;
    const Tensor row = reshaped(graph.slice(x, 0, step, step + 1), {x.shape[1], x.shape[2]});
    state = cell_step(graph, cell, row, state);
    outputs[step] = reshaped(state.h, {1, x.shape[1], -1});
  }
  return graph.concatenate(outputs, 0);
}

}  // namespace kinkbound::io::shaped
