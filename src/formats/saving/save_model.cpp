#include "formats/saving/save_model.hpp"

#include <algorithm>
#include <cctype>

#include "formats/containers/file.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound {

io::ModelFormat io::model_format(const std::filesystem::path& path) {
  const std::string extension = lower_case(path.extension().string());
  require(extension == ".onnx" || extension == ".safetensors",
          "{}: a network is saved by its extension: end the name in .onnx or .safetensors",
          path.string());
  return extension == ".onnx" ? ModelFormat::onnx : ModelFormat::safetensors;
}

void save_model(const Network& network, const std::filesystem::path& path) {
  const bool onnx = io::model_format(path) == io::ModelFormat::onnx;
  validate(network);
  write_file_atomically(path, onnx ? io::onnx_bytes(network) : io::safetensors_bytes(network));
}

}  // namespace kinkbound
