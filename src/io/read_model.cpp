#include "io/read_model.hpp"

#include <array>

#include "io/file.hpp"
#include "io/gzip.hpp"
#include "io/mat/mat.hpp"
#include "io/nnet.hpp"
#include "io/onnx/graph.hpp"
#include "io/safetensors.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound {
namespace {

// The first bytes of files that are often given by mistake, and what to do about them.
constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kForeignFormats{{
    {"version https://git-lfs", "this is a Git LFS pointer: fetch the model with git lfs pull"},
    {"\x1f\x8b", "this is a gzip file inside a gzip file: unpack it first"},
    {"PK\x03\x04", "this is a zip archive (PyTorch, npz or Keras): export to ONNX or safetensors"},
    {"\x80", "this looks like a Python pickle: export to ONNX or safetensors"},
    {"\x89HDF", "this is an HDF5 file: export to ONNX or safetensors"},
    {"# Created by Octave", "this is Octave's text format: write it again with save -v7"},
    {"\x93NUMPY", "this is one NumPy array, not a model: give an ONNX or safetensors file"},
}};

[[noreturn]] void refuse_format(std::string_view bytes) {
  for (const auto& [start, message] : kForeignFormats) {
    require(!bytes.starts_with(start), "{}", message);
  }
  // An ONNX file starts with its field number 1.
  require(!bytes.starts_with('\x08'), "the ONNX file is truncated or damaged");
  refuse("this is neither an ONNX, safetensors, MATLAB nor NNet file, or it is truncated");
}

Model parse_model(std::string_view bytes, const std::filesystem::path& path,
                  const ReadOptions& options) {
  if (io::is_nnet(bytes)) {
    return io::parse_nnet(bytes, options);
  }
  require(!options.nnet_scaling, "--nnet-scaling is for NNet files, and this is none");
  // Before safetensors, whose only mark is a byte that a level 4 file may have too.
  if (io::is_mat(bytes)) {
    return io::parse_mat(bytes, options);
  }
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

Model io::model_from_bytes(std::string_view bytes, const std::filesystem::path& path,
                           const ReadOptions& options) {
  Model model = is_gzip(bytes) ? parse_model(gunzip(bytes), path, options)
                               : parse_model(bytes, path, options);
  validate(model.network);
  return model;
}

Model read_model(const std::filesystem::path& path, const ReadOptions& options) {
  return parse_file(
      path, [&](std::string_view bytes) { return io::model_from_bytes(bytes, path, options); });
}

}  // namespace kinkbound
