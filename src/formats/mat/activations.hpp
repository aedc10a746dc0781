// The variables of a MATLAB file that name activations: act, activ, activation and transferFcn, in
// any case and with any underscores. They may follow `hidden`, or for the last layer output, out,
// final or last. They may end in fcn, fn, fun, func, function, name or type, and in s. One that
// lies in a layer's struct, or has a layer's number or name, is for that layer alone.
#pragma once

#include "formats/mat/variables.hpp"
#include "formats/weights/numbered_layers.hpp"

namespace kinkbound::io {

struct MatActivations {
  /// As NamedTensors::activation.
  std::optional<std::string> hidden;
  /// The activation after the last layer, or nothing if that is linear.
  std::string last;

  /// Makes `last` the model's head, or else a layer.
  void apply_last(GraphModel& model) const;
};

struct MatLayers {
  /// What marks each layer's variables, in order: "1" for W1, "fc1" for fc1_weight, and
  /// "layers(1)." for the fields of a struct.
  std::vector<std::string> keys;
  /// Those that are read.
  LayerRange range;
  /// Whether the keys are those of all the file's layers.
  bool complete = true;
};

/// From the variables beside the weights in the struct `parent`. Those that are used are taken out
/// of `variables`.
MatActivations take_mat_activations(MatVariables& variables, std::string_view parent,
                                    const MatLayers& layers, const ReadOptions& options,
                                    Notes& notes);

}  // namespace kinkbound::io
