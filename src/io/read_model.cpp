#include <array>

#include "io/file.hpp"
#include "io/onnx/graph.hpp"
#include "io/safetensors.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound {
namespace {

// The first bytes of files that are often given by mistake, and what to do about them.
constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kForeignFormats{{
    {"version https://git-lfs", "this is a Git LFS pointer: fetch the model with git lfs pull"},
    {"\x1f\x8b", "this is a gzip file: unpack it first"},
    {"PK\x03\x04", "this is a zip archive (PyTorch, npz or Keras): export to ONNX or safetensors"},
    {"\x80", "this looks like a Python pickle: export to ONNX or safetensors"},
    {"\x89HDF", "this is an HDF5 file: export to ONNX or safetensors"},
    {"MATLAB", "this is a MATLAB file: export to ONNX or safetensors"},
    {"\x93NUMPY", "this is one NumPy array, not a model: give an ONNX or safetensors file"},
}};

[[noreturn]] void refuse_format(std::string_view bytes) {
  for (const auto& [start, message] : kForeignFormats) {
    require(!bytes.starts_with(start), "{}", message);
  }
  // An ONNX file starts with its field number 1.
  require(!bytes.starts_with('\x08'), "the ONNX file is truncated or damaged");
  refuse("this is neither an ONNX nor a safetensors file, or it is truncated");
}

Model parse_model(std::string_view bytes, const std::filesystem::path& path,
                  const ReadOptions& options) {
  if (io::is_safetensors(bytes)) {
    return io::model_from_tensors(io::parse_safetensors(bytes), options);
  }
  std::optional<Model> model = io::parse_onnx(bytes, path);
  if (!model) {
    refuse_format(bytes);
  }
  require(!options.activation && !options.layers,
          "an ONNX file names its own layers and activation: --layers and --activation are for "
          "files that hold only weights");
  return std::move(*model);
}

}  // namespace

Model read_model(const std::filesystem::path& path, const ReadOptions& options) {
  return parse_file(path, [&](std::string_view bytes) {
    Model model = parse_model(bytes, path, options);
    validate(model.network);
    return model;
  });
}

}  // namespace kinkbound
