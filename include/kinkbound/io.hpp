#pragma once

#include <concepts>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "kinkbound/dataset.hpp"
#include "kinkbound/domain.hpp"
#include "kinkbound/graph.hpp"
#include "kinkbound/network.hpp"

namespace kinkbound {

/// A list of names. A plain vector would take {{"a", "b"}} for the two ends of one string.
struct LayerNames : std::vector<std::string> {
  struct Name {
    Name(const char* given) : text(given) {}             // NOLINT: implicit by design
    Name(std::string given) : text(std::move(given)) {}  // NOLINT: implicit by design
    std::string text;
  };

  LayerNames() = default;
  LayerNames(std::initializer_list<Name> names) {
    for (const Name& name : names) {
      push_back(name.text);
    }
  }
  template <std::same_as<std::vector<std::string>> Names>
  LayerNames(Names names) : vector(std::move(names)) {}  // NOLINT: implicit by design
};

/// What a model file cannot say, or leaves to choose.
struct ReadOptions {
  /// Needed for weights whose file names none. It also declares them a plain chain.
  std::optional<Activation> activation;
  /// Two or more layers in order, each as NAME[.T][+BIAS]: a matrix or the prefix of its name. In a
  /// list of layers (NNet, MATLAB cells), their numbers from 1.
  LayerNames layers{};
  /// Applies the means and ranges in an NNet file's header, but not its clipping of the inputs.
  bool nnet_scaling = false;
  /// "keep" or "drop" the file's head, or the name of an activation to add after the last layer of
  /// a file that holds only weights. Default: keep it, and refuse one that cannot be a layer.
  std::string head{};
  /// Which tensor of an ONNX graph is the output.
  std::string graph_output{};
  /// The shape of one input, without the batch axis, where the file leaves it open.
  std::vector<Index> input_shape{};
  /// Also refuse the guesses that are otherwise only listed.
  bool strict = false;
  /// A file with the normaliser of the inputs: a VecNormalize pickle, or an npz with `mean` and
  /// `std`. "none" reads the network without one. Default: the one in the checkpoint, if any.
  std::string normalize{};
  /// One for each input or output. Default: those in the file, if any.
  std::vector<std::string> input_names{};
  std::vector<std::string> output_names{};
  /// Needed for a model that keeps or returns a state: "any" for one step in any state, or "zero"
  /// for the last of `steps` steps, by default one, from a state of zeros.
  std::string state{};
  Index steps = 0;
};

struct Model {
  Network network;
  /// What the reader had to assume or leave out, one sentence each.
  std::vector<std::string> assumptions;
};

/// A bare sigmoid, tanh, ReLU or softmax after the last layer.
struct Head {
  /// In order, as the file spells them. Empty if there is no head.
  std::vector<std::string> steps;
  /// Whether the graph includes them.
  bool kept = false;
  /// Whether `ReadOptions::head` said so.
  bool chosen = false;
};

/// An assumption that the file cannot confirm. If it is wrong, the graph is another function.
struct Guess {
  std::string subject;
  /// What would settle it.
  std::string remedy;
};

/// What a recurrent model carries from one step to the next.
struct State {
  /// How many values. It is 0 for any other model.
  Index size = 0;
  /// As in ReadOptions.
  std::string choice;
  Index steps = 0;
  /// For "any": the state follows the observation among the graph's inputs, and each of its values
  /// is at most this in size. Let only the observation differ, with `Question::inputs`.
  Vector limits;
};

namespace io::stored {
struct Earlier;
}

struct GraphModel {
  explicit GraphModel(Graph read) : graph(std::move(read)) {}
  GraphModel(Model model)  // NOLINT: implicit by design
      : graph(std::move(model.network)), assumptions(std::move(model.assumptions)) {}

  Graph graph;
  /// What the reader had to assume or leave out, one sentence each.
  std::vector<std::string> assumptions;
  std::vector<Guess> guesses;
  Head head;
  State state;
  /// The bounds that the file states for the graph's inputs, if any. They may be infinite.
  Vector input_lower;
  Vector input_upper;
  /// One for each input or output, all different, or none.
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
  /// "raw" or "normalised", where the model has a normaliser that may be applied or not.
  std::string measured_in;
  /// For the library's own use.
  std::shared_ptr<const io::stored::Earlier> earlier;
};

/// Reads a network of any depth. The format is told from the content. Throws InputError.
GraphModel read_graph(const std::filesystem::path& path, const ReadOptions& options = {});

/// The same network, but refuses all that have not two layers.
Model read_model(const std::filesystem::path& path, const ReadOptions& options = {});

/// Saves a network in float64, atomically, as ONNX or safetensors by the path's extension.
void save_model(const Network& network, const std::filesystem::path& path);
/// Saves any graph in float64, atomically, as ONNX.
void save_graph(const Graph& graph, const std::filesystem::path& path);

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
/// The same for a union of boxes. Those that hold no two points are left out.
std::vector<Domain> read_vnnlib_union(const std::filesystem::path& path);

}  // namespace kinkbound
