// The registry. To add an operator, write its function and list it in its family's table.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "formats/onnx/node.hpp"

namespace kinkbound::io {

enum class Role : std::uint8_t {
  layer,       ///< linear with weights: it ends a hidden layer
  affine,      ///< any other affine operator
  relabel,     ///< keeps the elements and their order, so it may follow an output head
  activation,  ///< makes hidden units
  joint,       ///< makes units that no two-layer Network holds, and is never multiplied out
  head,        ///< after the output layer it is left out; before it, it may be an activation
  constant,    ///< takes only constants
};

struct Operator {
  std::string_view name;
  Role role;
  size_t max_inputs;
  /// Returns the node's first output.
  Tensor (*read)(Node&);
  /// Whether its constants are limits, for which infinity means none.
  bool takes_infinity = false;
};

/// For an operator that is a whole layer: see TensorGraph::step_by_step.
template <Tensor (*Read)(Node&)>
Tensor step_by_step(Node& node) {
  return node.result(node.graph().step_by_step([&] { return Read(node); }));
}

constexpr size_t kAnyInputs = 1024;

std::span<const Operator> arithmetic_operators();
std::span<const Operator> product_operators();
std::span<const Operator> window_operators();
std::span<const Operator> resize_operators();
std::span<const Operator> statistics_operators();
std::span<const Operator> normalisation_operators();
std::span<const Operator> recurrent_operators();
std::span<const Operator> selection_operators();
std::span<const Operator> quantised_operators();
std::span<const Operator> shape_operators();
std::span<const Operator> constant_operators();
std::span<const Operator> activation_operators();
std::span<const Operator> functions_of_constants();
std::span<const Operator> operators_on_constant_axes();

bool is_elementwise(const Operator& op);

/// Null if there is none. The name of one from outside the standard domain is DOMAIN.NAME.
/// Some are read in another way `on_constants`.
const Operator* find_operator(std::string_view name, bool on_constants = false);

}  // namespace kinkbound::io
