// What the files that hold a module's code share: its inputs, the choice among its outputs, and the
// refusal to show when no shape fits.
#pragma once

#include "io/aten/input_shape.hpp"
#include "io/aten/machine.hpp"

namespace kinkbound::io::aten {

class Program {
 public:
  /// Follows the code for these tensors, and gives what it returns.
  using Forward = std::function<Value(Machine&, const std::vector<Value>&)>;

  /// `outputs` is `ReadOptions::graph_output`.
  Program(Forward forward, shaped::Style style, std::string outputs)
      : forward_(std::move(forward)), style_(style), outputs_(std::move(outputs)) {}

  /// The program must outlive it. Several tensors are joined in order, row by row.
  ShapeReader reader();
  /// With its last activations still in the graph. If there is no reading, this throws the refusal
  /// of the attempt that got furthest.
  [[nodiscard]] GraphModel model_of(std::optional<Reading> reading, bool shape_is_guessed) const;

 private:
  std::optional<Reading> attempt(const Shapes& shapes);

  Forward forward_;
  shaped::Style style_;
  std::string outputs_;
  Index progress_ = -1;
  std::string refusal_ = "the module's tensors do not tell its input";
};

}  // namespace kinkbound::io::aten
