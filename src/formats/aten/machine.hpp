// The one table of ATen operators. Each way to get a model from PyTorch decodes calls, and hands
// them to a Machine, which turns them into steps of a graph.
#pragma once

#include "formats/aten/value.hpp"

namespace kinkbound::io::aten {

/// Thrown where the input reaches one of the module's own tensors. That is a part of its state, so
/// the code has to be followed again with that tensor among the inputs.
struct FoundState {
  std::shared_ptr<Memory> memory;
};

class Machine {
 public:
  explicit Machine(Index inputs, shaped::Style style) : graph(inputs, style) {}

  /// `name` is such as "relu" or "add_", and `place` such as "module '0'". Python's own operations
  /// on numbers and lists count too. Throws InputError, which names both.
  Value call(std::string_view name, Arguments arguments, const std::string& place);
  /// What a tensor holds now, after any writes through its views.
  Tensor read(const Value& value);
  /// For code that gives another tensor the attribute in which the module held `old`.
  void replace_kept(const Value& old, const Value& replacement);
  /// What a part of the state holds for the next call.
  Tensor next_state(const Memory& memory);

  shaped::TensorGraph graph;
  /// How many operators have been applied.
  Index progress = 0;
  /// Unless this is set, each step treats all vectors along the last axis alike and alone.
  bool uses_axes = false;
  bool is_recurrent = false;

 private:
  Value dispatch(std::string_view name, Arguments arguments);
  void refresh(Variable& variable);
  void write(const Value& target, const Value& result);

  bool in_float64_ = false;
  std::map<const Memory*, Value> replacements_;
};

}  // namespace kinkbound::io::aten
