// What single nodes show about a batch. That spares most files the test in lower/batch.hpp, which
// has to read them twice more.
#pragma once

#include "formats/onnx/operators.hpp"

namespace kinkbound::io {

/// Whether the node, which made `result` from a first axis of length 1, would treat a longer first
/// axis row by row, or refuse it. False means only that this cannot be seen from the node. With
/// `from_shape`, one of its constants may depend on that length.
bool keeps_rows_apart(const Operator& op, Node& node, const Tensor& result, bool from_shape);

/// The same for one row of a fixed batch, where nothing else can confirm it.
bool keeps_fixed_rows_apart(const Operator& op, Node& node, const Tensor& result, bool from_shape);

}  // namespace kinkbound::io
