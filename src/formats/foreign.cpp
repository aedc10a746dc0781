#include "formats/foreign.hpp"

#include <array>

#include "formats/containers/file.hpp"

namespace kinkbound::io {
namespace {

constexpr const char* kSavedModel =
    "a TensorFlow SavedModel: convert it with python -m tf2onnx.convert --saved-model FOLDER "
    "--output model.onnx, or save a Keras model as .keras";
constexpr const char* kTensorFlowCheckpoint =
    "part of a TensorFlow checkpoint, which holds no graph: load it into its model, and save that "
    "as .keras or convert it with tf2onnx";
constexpr const char* kOrbax =
    "an Orbax checkpoint: restore it, and write flax.serialization.to_bytes(params) to a file";
constexpr const char* kCoreMl = "a Core ML model: export the model that it was made from to ONNX";
constexpr const char* kTensorRt = "a TensorRT engine: give the ONNX file that it was built from";
constexpr const char* kOpenVino =
    "an OpenVINO model: give the ONNX, PyTorch or Keras file that it was converted from";
constexpr const char* kCaffe = "a Caffe model: convert it to ONNX, as caffe2onnx does";
constexpr const char* kPaddle = "a PaddlePaddle model: convert it with paddle2onnx";
constexpr const char* kPacked = "packed in an archive that is not read: unpack it first";
constexpr const char* kWebPage = "a web page: download the model's raw file, not the page about it";

/// The first `kForeignSniffed` bytes have `mark` at `place`, and `word` anywhere.
struct ForeignMark {
  size_t place;
  std::string_view mark;
  std::string_view word;
  const char* what;
};
constexpr size_t kForeignSniffed = size_t{1} << 20U;

constexpr auto kForeignMarks = std::to_array<ForeignMark>({
    {0, "version https://git-lfs", "", "a Git LFS pointer: fetch the model with git lfs pull"},
    {0, "\x1f\x8b", "", "a gzip file inside a gzip file: unpack it first"},
    {4, "TFL3", "",
     "a TensorFlow Lite model: convert it with python -m tf2onnx.convert --tflite FILE --output "
     "model.onnx"},
    {4, "ORTM", "", "in onnxruntime's own format: give the ONNX file that it was converted from"},
    {4, "ET1", "", "an ExecuTorch program: export the module to ONNX, or with torch.export.save"},
    {0, "GGUF", "", "a GGUF file: give the safetensors file that it was converted from"},
    {0, "ftrt", "", kTensorRt},
    {0, "ptrt", "", kTensorRt},
    {0, "\x08\x01\x12", "VarHandleOp", kSavedModel},
    {0, "\x08\x01\x12", "Placeholder", kSavedModel},
    {0, "\n", "\x12\x0bPlaceholder",
     "a TensorFlow graph: convert it with python -m tf2onnx.convert --graphdef FILE --inputs "
     "NAME:0 "
     "--outputs NAME:0 --output model.onnx"},
    {0, "\x80", "VecNormalize",
     "a VecNormalize: give the policy's .zip, and this with `normalize`"},
    {0, "\x80", "sklearn.",
     "a pickled scikit-learn model: pass the loaded estimator in Python, or convert it with "
     "skl2onnx"},
    {0, "\x80", "jax",
     "a pickle of JAX arrays: load it, and write flax.serialization.to_bytes(params) to a file"},
    {0, "\x80", "",
     "a Python pickle that torch.save did not write, or it is truncated: save the weights with "
     "torch.save or numpy.savez, or export to ONNX"},
    {0, "# Created by Octave", "", "Octave's text format: write it again with save -v7"},
    {0, "\x93NUMPY", "",
     "one NumPy array, not a model: save all the weights in one file with numpy.savez"},
    {0, "HDF5-based Julia", "", "a Julia JLD2 file: save the weights with MAT.jl or NPZ.jl"},
    {0, "{", "\"weightsManifest\"",
     "a TensorFlow.js model: convert it with python -m tf2onnx.convert --tfjs FILE --output "
     "model.onnx"},
    {0, "{", "\"class_name\"",
     "a Keras description with no weights: load both, and save the model as .keras"},
    {0, "<?xml", "<net ", kOpenVino},
    {257, "ustar", "", kPacked},
    {0, "BZh", "", kPacked},
    {1, "7zXZ", "", kPacked},
    {0, "7z\xbc\xaf", "", kPacked},
    {0, "\x28\xb5\x2f\xfd", "", kPacked},
    {0, "Rar!", "", kPacked},
    {0, "", "<!DOCTYPE html", kWebPage},
    {0, "", "<!doctype html", kWebPage},
});

/// For formats with no mark of their own.
constexpr auto kForeignEndings = std::to_array<std::pair<std::string_view, const char*>>({
    {"saved_model.pb", kSavedModel},
    {"keras_metadata.pb", kSavedModel},
    {".index", kTensorFlowCheckpoint},
    {".data-00000-of-00001", kTensorFlowCheckpoint},
    {".meta", kTensorFlowCheckpoint},
    {".mlmodel", kCoreMl},
    {".engine", kTensorRt},
    {".caffemodel", kCaffe},
    {".prototxt", kCaffe},
    {".pdmodel", kPaddle},
    {".pdiparams", kPaddle},
    {".params", "MXNet's weights: export the model with mxnet.onnx.export_model"},
    {".onnx.data", "the external data of an ONNX model: give the .onnx file beside it"},
    {".joblib", "a joblib file: pass the loaded estimator in Python, or convert it with skl2onnx"},
});

/// What a folder or an archive is if it holds this.
constexpr auto kForeignMembers = std::to_array<std::pair<std::string_view, const char*>>({
    {"saved_model.pb", kSavedModel},
    {"saved_model.pbtxt", kSavedModel},
    {"_CHECKPOINT_METADATA", kOrbax},
    {"_METADATA", kOrbax},
    {"Manifest.json", kCoreMl},
    {"parameter_list",
     "a policy of the older stable-baselines: save its actor's layers from get_parameters() with "
     "numpy.savez"},
    {"model.weights.h5", "an unpacked Keras model: load it, and save it as one .keras file"},
    {"policy.pth", "an unpacked stable-baselines3 policy: give the .zip that model.save wrote"},
    {"model.safetensors", "a file model.safetensors: give that"},
});

}  // namespace

void refuse_foreign_file(std::string_view bytes, const std::filesystem::path& path) {
  const std::string_view start = bytes.substr(0, kForeignSniffed);
  for (const auto& [place, mark, word, what] : kForeignMarks) {
    require(place > start.size() || !start.substr(place).starts_with(mark) ||
                start.find(word) == std::string_view::npos,
            "this is {}", what);
  }
  for (const auto& [ending, what] : kForeignEndings) {
    require(!path.string().ends_with(ending), "going by its name, this is {}", what);
  }
  // An ONNX file starts with its field number 1.
  require(!bytes.starts_with('\x08'), "the ONNX file is truncated or damaged");
  refuse(
      "this is neither an ONNX, safetensors, PyTorch, Keras, Flax, npz, MATLAB nor NNet file, or "
      "it is truncated; if it is no model, check the order of the arguments");
}

void refuse_foreign_archive(const ZipArchive& archive) {
  for (const auto& [member, what] : kForeignMembers) {
    for (const std::string& name : archive.names()) {
      require(name.substr(name.rfind('/') + 1) != member, "this zip archive holds {}", what);
    }
  }
  refuse("this zip archive is neither a PyTorch, Keras, stable-baselines3 nor npz file: unpack it");
}

void require_no_foreign_folder(const std::filesystem::path& path) {
  for (const auto& [member, what] : kForeignMembers) {
    std::error_code ignored;
    require(path.empty() || !std::filesystem::exists(path / member, ignored),
            "{}: this folder holds {}", path.string(), what);
  }
}

}  // namespace kinkbound::io
