// The operators that TorchScript code may call, with the arguments and defaults of their schemas.
#pragma once

#include "io/torchscript/value.hpp"

namespace kinkbound::io::script {

using Operator = Value (*)(shaped::TensorGraph&, Arguments&);
using Operators = std::map<std::string_view, Operator>;

/// Arithmetic, products, activations and reductions.
const Operators& tensor_operators();
/// Views, indexing, joining and casts.
const Operators& shape_operators();
/// Convolutions and pooling.
const Operators& window_operators();

/// What Python does with numbers, lists and None. Empty if the call is not of that kind.
std::optional<Value> plain_operation(std::string_view name, Arguments& arguments);

/// `name` is without "torch.". Throws InputError.
Value call_operator(shaped::TensorGraph& graph, std::string_view name, Arguments arguments);

}  // namespace kinkbound::io::script
