#include "io/read_model.hpp"

#include <array>

#include "io/file.hpp"
#include "io/gzip.hpp"
#include "io/mat/mat.hpp"
#include "io/nnet.hpp"
#include "io/npz.hpp"
#include "io/onnx/graph.hpp"
#include "io/safetensors.hpp"
#include "io/torch/torch_file.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound {
namespace {

// The first bytes of files that are often given by mistake, and what to do about them.
constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kForeignFormats{{
    {"version https://git-lfs", "this is a Git LFS pointer: fetch the model with git lfs pull"},
    {"\x1f\x8b", "this is a gzip file inside a gzip file: unpack it first"},
    {"\x80",
     "this is a Python pickle that torch.save did not write, or it is truncated: save the weights "
     "with torch.save or numpy.savez, or export to ONNX"},
    {"\x89HDF", "this is an HDF5 file: export to ONNX or safetensors"},
    {"# Created by Octave", "this is Octave's text format: write it again with save -v7"},
    {"\x93NUMPY",
     "this is one NumPy array, not a model: save all the weights in one file with numpy.savez"},
}};

[[noreturn]] void refuse_format(std::string_view bytes) {
  for (const auto& [start, message] : kForeignFormats) {
    require(!bytes.starts_with(start), "{}", message);
  }
  // An ONNX file starts with its field number 1.
  require(!bytes.starts_with('\x08'), "the ONNX file is truncated or damaged");
  refuse(
      "this is neither an ONNX, safetensors, PyTorch, npz, MATLAB nor NNet file, or it is "
      "truncated; if it is no model, check the order of the arguments");
}

Model parse_archived_model(std::string_view bytes, const ReadOptions& options) {
  io::ZipArchive archive(bytes);
  if (io::is_torch_zip(archive)) {
    return io::parse_torch_zip(archive, options);
  }
  require(
      !archive.contains("model.weights.h5"),
      "this is a Keras archive: export to ONNX, or save numpy.savez(path, *model.get_weights())");
  require(io::is_npz(archive), "this zip archive is neither a PyTorch nor an npz file: unpack it");
  return io::model_from_tensors(io::parse_npz(archive), options);
}

Model parse_model(std::string_view bytes, const std::filesystem::path& path,
                  const ReadOptions& options) {
  if (io::is_nnet(bytes)) {
    return io::parse_nnet(bytes, options);
  }
  require(!options.nnet_scaling, "--nnet-scaling is for NNet files, and this is none");
  if (io::is_zip(bytes)) {
    return parse_archived_model(bytes, options);
  }
  if (io::is_old_torch(bytes)) {
    return io::parse_old_torch(bytes, options);
  }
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
