// What the files that hold a module's code share: its inputs, the choice among its outputs, and the
// refusal to show when no shape fits.
#pragma once

#include "formats/aten/input_shape.hpp"
#include "formats/aten/machine.hpp"

namespace kinkbound::io::aten {

class Program {
 public:
  /// Follows the code for these tensors, and gives what it returns.
  using Forward = std::function<Value(Machine&, const std::vector<Value>&)>;

  /// It goes by the options `graph_output` and `state`.
  Program(Forward forward, shaped::Style style, const ReadOptions& options)
      : forward_(std::move(forward)),
        style_(style),
        outputs_(options.graph_output),
        wants_state_(!options.state.empty()) {}

  /// The program must outlive it. Several tensors are joined in order, row by row. Where
  /// the last that it returns have the shapes of the last that it takes, those are a state.
  ShapeReader reader();
  /// With its last activations still in the graph. If there is no reading, this throws the refusal
  /// of the attempt that got furthest.
  [[nodiscard]] GraphModel model_of(std::optional<Reading> reading, bool shape_is_guessed) const;

 private:
  std::optional<Reading> attempt(const Shapes& shapes);
  Reading follow(Machine& machine, const Shapes& shapes);

  Forward forward_;
  shaped::Style style_;
  std::string outputs_;
  bool wants_state_;
  /// The module's own tensors that it writes, and their shapes.
  std::vector<std::pair<std::shared_ptr<Memory>, Shape>> kept_;
  Index progress_ = -1;
  std::string refusal_ = "the module's tensors do not tell its input";
};

}  // namespace kinkbound::io::aten
