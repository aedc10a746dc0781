#pragma once

#include <filesystem>

#include "formats/onnx/tensor.hpp"

namespace kinkbound::onnx {
class SparseTensorProto;
class TensorProto;
}  // namespace kinkbound::onnx

namespace kinkbound::io {

/// From ONNX's TensorProto.DataType. Booleans are u8.
Element onnx_element(Index data_type);

/// Decodes a constant. External data must lie in the folder of `model_path`, or below it.
Tensor stored_tensor(const onnx::TensorProto& proto, const std::filesystem::path& model_path);
Tensor stored_tensor(const onnx::SparseTensorProto& proto, const std::filesystem::path& model_path);

}  // namespace kinkbound::io
