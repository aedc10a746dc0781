// The variables of a MATLAB file that name activations: act, activ, activation and transferFcn, in
// any case and with any underscores. They may follow `hidden`, or for the last layer output, out,
// final or last. They may end in fcn, fn, fun, func, function, name or type, and in s.
#pragma once

#include "io/mat/variables.hpp"
#include "io/numbered_layers.hpp"

namespace kinkbound::io {

struct MatActivations {
  /// As NamedTensors::activation.
  std::optional<std::string> hidden;
  /// The activation after the last layer, or nothing if that is linear.
  std::string last;

  /// Makes `last` the model's head, or else a layer.
  void apply_last(GraphModel& model) const;
};

/// The activations of the layers `range` of `count`, from the variables beside the weights in the
/// struct `parent`. `count` is 0 if the layers have no known order. The variables that are used
/// are taken out of `variables`.
MatActivations take_mat_activations(MatVariables& variables, std::string_view parent,
                                    LayerRange range, size_t count, const ReadOptions& options,
                                    Notes& notes);

}  // namespace kinkbound::io
