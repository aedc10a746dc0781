#include "formats/read_model.hpp"

#include "formats/containers/file.hpp"
#include "formats/containers/gzip.hpp"
#include "formats/containers/hdf5/hdf5.hpp"
#include "formats/containers/npz.hpp"
#include "formats/finish.hpp"
#include "formats/foreign.hpp"
#include "formats/keras/keras.hpp"
#include "formats/mat/mat.hpp"
#include "formats/nnet.hpp"
#include "formats/onnx/graph.hpp"
#include "formats/policy/normaliser.hpp"
#include "formats/policy/normaliser_beside.hpp"
#include "formats/policy/policy.hpp"
#include "formats/torch/torch_file.hpp"
#include "formats/torch_export/torch_export.hpp"
#include "formats/torchscript/torchscript.hpp"
#include "formats/weights/flax.hpp"
#include "formats/weights/safetensors.hpp"
#include "kinkbound/io.hpp"
#include "lower/head.hpp"

namespace kinkbound {
namespace {

GraphModel parse_archived_model(std::string_view bytes, const io::ModelRequest& options) {
  io::ZipArchive archive(bytes);
  if (io::is_torch_zip(archive)) {
    return io::parse_torch_zip(archive, options);
  }
  if (!io::is_npz(archive)) {
    io::refuse_foreign_archive(archive);
  }
  return io::graph_from_tensors(io::parse_npz(archive), options);
}

// Empty if the bytes are in none of the formats that describe their layers in a framework's terms.
std::optional<GraphModel> parse_framework_model(std::string_view bytes,
                                                const std::filesystem::path& path,
                                                const io::ModelRequest& options) {
  const auto require_own_layers = [&](const char* format) {
    require(!options.activation && options.layers.empty() && !io::adds_head(options) &&
                !options.nnet_scaling,
            "a {} file names its own layers and activations: `layers`, `activation`, `head` NAME "
            "and `nnet_scaling` are for files that hold only weights",
            format);
  };
  if (io::hdf5::is_hdf5(bytes)) {
    return io::keras::read_hdf5_file(bytes, options, [&] { require_own_layers("Keras"); });
  }
  if (!io::is_zip(bytes)) {
    return std::nullopt;
  }
  io::ZipArchive archive(bytes);
  if (io::keras::is_archive(archive)) {
    require_own_layers("Keras");
    return io::keras::read_archive(archive, options);
  }
  if (io::policy::is_archive(archive)) {
    require(options.layers.empty() && !io::adds_head(options) && !options.nnet_scaling,
            "a stable-baselines3 file names its own layers: `layers`, `head` NAME and "
            "`nnet_scaling` are for files that hold only weights");
    require(options.graph_output.empty(), "a policy has one output: leave out `graph_output`");
    return io::policy::read_archive(archive, path, options);
  }
  if (io::exported::is_archive(archive)) {
    require_own_layers("torch.export");
    return io::exported::read_archive(archive, options);
  }
  if (const std::optional<std::string> folder = io::torch_folder_with(archive, "constants.pkl")) {
    require_own_layers("TorchScript");
    return io::script::read_archive(archive, *folder, options);
  }
  return std::nullopt;
}

// Empty if the bytes are in none of the other formats that have a mark of their own.
std::optional<GraphModel> parse_marked_model(std::string_view bytes,
                                             const io::ModelRequest& options) {
  if (io::is_nnet(bytes)) {
    return io::parse_nnet(bytes, options);
  }
  require(!options.nnet_scaling, "`nnet_scaling` is for NNet files, and this is none");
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
    return io::graph_from_tensors(io::parse_safetensors(bytes), options);
  }
  if (io::is_flax(bytes)) {
    return io::parse_flax(bytes, options);
  }
  return std::nullopt;
}

GraphModel parse_model(std::string_view bytes, const std::filesystem::path& path,
                       const io::ModelRequest& options) {
  std::optional<GraphModel> known = parse_framework_model(bytes, path, options);
  if (!known) {
    known = parse_marked_model(bytes, options);
    require(
        !known || options.graph_output.empty(),
        "`graph_output` is for ONNX, Keras, TorchScript and torch.export files, and this is none");
    if (const auto beside = known ? io::policy::preprocessor_beside(path) : std::nullopt) {
      io::policy::note_missing_normaliser(*beside, options, *known);
    }
  }
  if (known) {
    require(options.input_shape.empty() || known->state.size > 0 ||
                io::element_count(options.input_shape) == known->graph.inputs(),
            "`input_shape` is {}, but the network has {} inputs",
            io::shape_text(options.input_shape), known->graph.inputs());
    return std::move(*known);
  }
  std::optional<GraphModel> model = io::parse_onnx(bytes, path, options);
  if (!model) {
    io::refuse_foreign_file(bytes, path);
  }
  require(!options.activation && options.layers.empty() && !io::adds_head(options),
          "an ONNX file names its own layers and activation: `layers`, `activation` and `head` "
          "NAME are for files that hold only weights");
  return std::move(*model);
}

io::ModelRequest two_layer_request(const ReadOptions& options) {
  io::ModelRequest request = options;
  request.two_layers = true;
  return request;
}

}  // namespace

GraphModel io::graph_from_bytes(std::string_view bytes, const std::filesystem::path& path,
                                const ModelRequest& request) {
  GraphModel model = is_gzip(bytes) ? parse_model(gunzip(bytes), path, request)
                                    : parse_model(bytes, path, request);
  return finish_model(std::move(model), request);
}

GraphModel io::read_request(const std::filesystem::path& path, const ModelRequest& request) {
  require_no_foreign_folder(path);
  return parse_file(path,
                    [&](std::string_view bytes) { return graph_from_bytes(bytes, path, request); });
}

Model io::model_from_bytes(std::string_view bytes, const std::filesystem::path& path,
                           const ReadOptions& options) {
  return two_layer_model(graph_from_bytes(bytes, path, two_layer_request(options)));
}

GraphModel read_graph(const std::filesystem::path& path, const ReadOptions& options) {
  return io::read_request(path, options);
}

Model read_model(const std::filesystem::path& path, const ReadOptions& options) {
  return io::two_layer_model(io::read_request(path, two_layer_request(options)));
}

}  // namespace kinkbound
