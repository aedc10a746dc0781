// The recurrent layers, and their single cells.
#include "lower/recurrent.hpp"

#include "formats/aten/operators.hpp"

namespace kinkbound::io::aten {
namespace {

using shaped::Cell;
using shaped::CellState;

Cell named_cell(std::string_view name, const Tensor& input_weight, const Tensor& state_weight) {
  if (name.starts_with("lstm")) {
    return {Cell::Kind::lstm, "ifgo", input_weight, state_weight};
  }
  if (name.starts_with("gru")) {
    return {Cell::Kind::gru, "rzn", input_weight, state_weight};
  }
  Cell cell{Cell::Kind::plain, "h", input_weight, state_weight};
  cell.activation = name.starts_with("rnn_relu") ? "relu" : "tanh";
  return cell;
}

/// h, or for an LSTM h and c.
std::vector<Tensor> given_state(const Call& call) {
  if (!call.name.starts_with("lstm")) {
    return {call.tensor("hx")};
  }
  const std::vector<Value>& both = call["hx"].items();
  require(both.size() == 2, "its state has {} tensors, and not two", both.size());
  return {both[0].tensor(), both[1].tensor()};
}

Value one_cell(const Call& call) {
  Cell cell = named_cell(call.name, call.tensor("w_ih"), call.tensor("w_hh"));
  cell.input_bias = call["b_ih"].is_none() ? std::nullopt : std::optional(call.tensor("b_ih"));
  cell.state_bias = call["b_hh"].is_none() ? std::nullopt : std::optional(call.tensor("b_hh"));
  const std::vector<Tensor> old = given_state(call);
  const CellState state = shaped::cell_step(call.graph, cell, call.self(), {old[0], old.back()});
  return old.size() == 1 ? fresh(state.h) : list_of({fresh(state.h), fresh(state.c)});
}

/// `own` has the two weights, perhaps their biases, and perhaps a projection.
Cell listed_cell(const Call& call, std::span<const Value> own) {
  const size_t plain = call.flag("has_biases") ? 4 : 2;
  require(own.size() == plain || (own.size() == plain + 1 && call.name == "lstm"),
          "it has {} weights for each layer", own.size());
  Cell cell = named_cell(call.name, own[0].tensor(), own[1].tensor());
  if (plain == 4) {
    cell.input_bias = own[2].tensor();
    cell.state_bias = own[3].tensor();
  }
  if (own.size() > plain) {
    cell.projection = own.back().tensor();
  }
  return cell;
}

Value layers_of_cells(const Call& call) {
  require(!call.flag("train") || call["dropout"].number() == 0,
          "it is random: call eval() before saving");
  TensorGraph& graph = call.graph;
  const Shape order = call.flag("batch_first") ? Shape{1, 0, 2} : Shape{0, 1, 2};
  require(call.self().rank() == 3, "shapes do not match: it takes sequences, and is given {}",
          shape_text(call.self().shape));
  Tensor x = graph.transpose(call.self(), order);
  const std::vector<Tensor> old = given_state(call);
  const std::span<const Value> weights = call["params"].items();
  const Index ways = call.flag("bidirectional") ? 2 : 1;
  const Index count = std::clamp<Index>(call["num_layers"].integer(), 1, kMostGraphDepth) * ways;
  const size_t each = weights.size() / count;
  require(each * count == weights.size(), "its {} weights do not fit its layers", weights.size());

  std::vector<std::vector<Tensor>> last(old.size());
  std::vector<Tensor> outputs;
  for (Index place = 0; place < count; ++place) {
    const auto own = [&](const Tensor& all) {
      require(all.rank() == 3 && all.shape[0] == count,
              "shapes do not match: {} is no state of {} cells", shape_text(all.shape), count);
      return reshaped(graph.slice(all, 0, place, place + 1), {all.shape[1], all.shape[2]});
    };
    CellState state{own(old[0]), own(old.back())};
    const Cell cell = listed_cell(call, weights.subspan(place * each, each));
    outputs.push_back(shaped::unroll(graph, cell, x, state, place % ways == 1));
    for (size_t k = 0; k < last.size(); ++k) {
      last[k].push_back(reshaped(k == 0 ? state.h : state.c, {1, x.shape[1], -1}));
    }
    if (std::ssize(outputs) == ways) {
      x = graph.concatenate(std::exchange(outputs, {}), 2);
    }
  }
  std::vector<Value> results{fresh(graph.transpose(x, order))};
  for (const std::vector<Tensor>& parts : last) {
    results.push_back(fresh(graph.concatenate(parts, 0)));
  }
  return list_of(std::move(results));
}

}  // namespace

Operators recurrent_operators() {
  return {{"lstm gru rnn_tanh rnn_relu",
           "self|input hx params has_biases num_layers dropout train bidirectional batch_first",
           layers_of_cells, kRecurrent},
          {"lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell", "self|input hx w_ih w_hh b_ih b_hh",
           one_cell, kRecurrent}};
}

}  // namespace kinkbound::io::aten
