#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "kinkbound/dataset.hpp"
#include "kinkbound/domain.hpp"
#include "kinkbound/network.hpp"

namespace kinkbound {

/// What a file that holds only weights cannot say.
struct ReadOptions {
  /// Default: the file's own metadata, or else ReLU.
  std::optional<Activation> activation;
  /// The hidden layer and the output layer, each as NAME[.T][+BIAS]: a matrix or the prefix of its
  /// name. In a list of layers (NNet, MATLAB cells), their numbers from 1.
  std::optional<std::pair<std::string, std::string>> layers;
  /// Applies the means and ranges in an NNet file's header, but not its clipping of the inputs.
  bool nnet_scaling = false;
};

struct Model {
  Network network;
  /// What the reader had to assume or leave out, one sentence each.
  std::vector<std::string> assumptions;
};

/// Reads a two-layer network. The format is told from the content. Throws InputError.
Model read_model(const std::filesystem::path& path, const ReadOptions& options = {});

/// Saves a network in float64, atomically, as ONNX or safetensors by the path's extension.
void save_model(const Network& network, const std::filesystem::path& path);

struct DataOptions {
  /// The label columns, each by name or by position (from 0, or from -1 at the end). Default: the
  /// last column, or all columns of `labels`.
  std::vector<std::string> label;
  /// A file of labels, one row for each row of inputs. The first file then holds only inputs.
  std::optional<std::filesystem::path> labels;
};

/// Reads a table of inputs and labels. The format is told from the content. Throws InputError.
Dataset read_dataset(const std::filesystem::path& path, const DataOptions& options = {});

/// Saves the inputs and then the labels exactly and atomically, as CSV or npy by the path's
/// extension. A CSV header names them x0, x1, ... and y, or y0, y1, ... Refuses words as labels.
void save_dataset(const Dataset& data, const std::filesystem::path& path);

/// Reads an array or a table of numbers, in any form that read_dataset takes. Axes after the first
/// are flattened, and a one-dimensional array is one row. Throws InputError.
Matrix read_matrix(const std::filesystem::path& path);

/// Reads the box that the input bounds of a VNN-LIB file describe. Constraints on the outputs are
/// ignored. Throws InputError.
Domain read_vnnlib(const std::filesystem::path& path);

}  // namespace kinkbound
