// RNN, GRU and LSTM.
#include <algorithm>

#include "formats/containers/file.hpp"
#include "formats/onnx/operators.hpp"
#include "lower/activation_names.hpp"
#include "lower/recurrent.hpp"

namespace kinkbound::io {
namespace {

enum RecurrentInput : std::uint8_t {
  kSequence,
  kInputWeights,
  kStateWeights,
  kBiases,
  kLengths,
  kFirstH,
  kFirstC,
  kPeepholes
};

class RecurrentNode {
 public:
  explicit RecurrentNode(Node& node)
      : node_(node),
        direction_(node.text("direction").value_or("forward")),
        directions_(direction_ == "bidirectional" ? 2 : 1),
        batch_first_(node.integer("layout").value_or(0) != 0) {
    require(directions_ == 2 || direction_ == "forward" || direction_ == "reverse",
            "the direction {} is unknown", in_quotes(direction_));
    require(node.integer("input_forget").value_or(0) == 0, "its 'input_forget' is not read");
    require(!node.has_input(kPeepholes) || node.constant(kPeepholes).numbers->isZero(0),
            "its peepholes are not read");
    node.ignore("hidden_size");
  }

  /// All h, the last h and the last c.
  std::vector<Tensor> outputs() {
    const shaped::Tensor x = time_first(kSequence);
    require(!node_.has_input(kLengths) ||
                node_.constant_integers(kLengths) == Shape(x.shape[1], x.shape[0]),
            "sequences of other lengths than the input's are not read");
    std::array<std::vector<shaped::Tensor>, 3> parts;
    for (Index way = 0; way < directions_; ++way) {
      const shaped::Cell cell = cell_of(way);
      shaped::CellState state = shaped::zero_state(cell, x.shape[1]);
      state.h = node_.has_input(kFirstH) ? of_direction(time_first(kFirstH), way) : state.h;
      state.c = node_.has_input(kFirstC) ? of_direction(time_first(kFirstC), way) : state.c;
      const shaped::Tensor all =
          shaped::unroll(graph_, cell, x, state, way == 1 || direction_ == "reverse");
      parts[0].push_back(shaped::reshaped(all, {x.shape[0], 1, x.shape[1], -1}));
      parts[1].push_back(shaped::reshaped(state.h, {1, x.shape[1], -1}));
      if (cell.kind == shaped::Cell::Kind::lstm) {
        parts[2].push_back(shaped::reshaped(state.c, {1, x.shape[1], -1}));
      }
    }
    std::vector<Tensor> results;
    for (size_t k = 0; k < parts.size() && !parts.at(k).empty(); ++k) {
      const shaped::Tensor joined = graph_.concatenate(parts.at(k), k == 0 ? 1 : 0);
      results.push_back(node_.result(
          batch_first_ ? graph_.transpose(joined, k == 0 ? Shape{2, 0, 1, 3} : Shape{1, 0, 2})
                       : joined));
    }
    return results;
  }

 private:
  shaped::Tensor time_first(size_t input) {
    return graph_.transpose(node_.operand(input), batch_first_ ? Shape{1, 0, 2} : Shape{0, 1, 2});
  }

  shaped::Tensor of_direction(const shaped::Tensor& all, Index way) {
    require(all.rank() > 1 && all.shape[0] == directions_,
            "the shape {} does not fit its {} directions", shape_text(all.shape), directions_);
    return shaped::reshaped(graph_.slice(all, 0, way, way + 1),
                            Shape(all.shape.begin() + 1, all.shape.end()));
  }

  shaped::Cell cell_of(Index way) {
    using Kind = shaped::Cell::Kind;
    static const std::map<std::string_view, std::pair<Kind, const char*>> kinds{
        {"RNN", {Kind::plain, "h"}}, {"GRU", {Kind::gru, "zrn"}}, {"LSTM", {Kind::lstm, "iofg"}}};
    const auto stored = [&](size_t input) {
      static_cast<void>(node_.constant(input));
      return of_direction(node_.operand(input), way);
    };
    const auto [kind, gates] = kinds.at(node_.op());
    shaped::Cell cell{kind, gates, stored(kInputWeights), stored(kStateWeights)};
    if (node_.has_input(kBiases)) {
      const shaped::Tensor both = shaped::reshaped(stored(kBiases), {2, -1});
      cell.input_bias = graph_.slice(both, 0, 0, 1);
      cell.state_bias = graph_.slice(both, 0, 1, 2);
    }
    cell.resets_after = node_.integer("linear_before_reset").value_or(0) != 0;
    take_activations(way, cell);
    return cell;
  }

  /// A direction lists that of its gates, if it has any, and then the others.
  void take_activations(Index way, shaped::Cell& cell) {
    const std::vector<std::string> names = node_.texts("activations");
    if (names.empty()) {
      return;
    }
    const Index count = cell.gates.size() == 1 ? 1 : std::ssize(cell.gates) - 1;
    require(std::ssize(names) >= count * directions_, "it lists too few activations");
    const auto name = [&](Index place) {
      const auto is_named = [&](const Spelling& spelling) {
        return lower_case(spelling.theirs) == lower_case(names[way * count + place]);
      };
      const std::vector<Spelling> known = spellings(Dialect::onnx);
      const auto found = std::ranges::find_if(known, is_named);
      require(found != known.end(), "its activation {} is not read",
              in_quotes(names[way * count + place]));
      return std::string(found->ours);
    };
    cell.gate_activation = name(0);
    cell.activation = name(count - 1);
    require(count < 3 || name(1) == name(2), "its last two activations differ");
  }

  Node& node_;
  shaped::TensorGraph& graph_ = node_.graph();
  std::string direction_;
  Index directions_;
  bool batch_first_;
};

Tensor read_recurrent(Node& node) {
  if (node.all_outputs.empty()) {
    node.all_outputs = RecurrentNode(node).outputs();
  }
  const size_t wanted = node.output_index();
  require(wanted < node.all_outputs.size(), "it has no output {}", wanted);
  return node.all_outputs[wanted];
}

}  // namespace

std::span<const Operator> recurrent_operators() {
  static constexpr Operator kTable[] = {{"RNN", Role::joint, 6, step_by_step<read_recurrent>},
                                        {"GRU", Role::joint, 6, step_by_step<read_recurrent>},
                                        {"LSTM", Role::joint, 8, step_by_step<read_recurrent>}};
  return kTable;
}

}  // namespace kinkbound::io
