// The modules of torch.nn, as the ATen calls that their forward makes in eval mode.
#pragma once

#include "formats/aten/machine.hpp"
#include "formats/torch/sequential.hpp"
#include "formats/torch/stored_values.hpp"

namespace kinkbound::io {

enum class ModuleKind : std::uint8_t {
  /// Identity, Flatten and dropout, which change no value.
  idle,
  /// Linear and BatchNorm1d.
  dense,
  activation,
  softmax,
  /// It normalises or multiplies values, so it is no step of two layers.
  joint,
  /// It works on channels and space.
  image,
};

/// Refuses a class that is not read.
ModuleKind module_kind(const Located& step);

/// The operator that a class of torch.nn such as "ReLU" calls with its default arguments. Empty
/// unless that is an activation with no tensors, or Identity.
std::optional<std::string> default_activation_operator(const std::string& type);

class Modules {
 public:
  Modules(const Pickle& file, const NamedTensors& weights) : pickle(file), weights_(weights) {}

  aten::Value call(aten::Machine& machine, const Located& step, const aten::Value& x);
  /// A parameter, a buffer or a setting. It is None if the module has no such setting.
  aten::Value attribute(const Located& step, std::string_view name);

  const Pickle& pickle;
  Notes notes;

 private:
  aten::Value weight(aten::Machine& machine, const Located& step);
  aten::Value convolve(aten::Machine& machine, const Located& step, const std::string& name,
                       aten::Arguments arguments);
  aten::Value upsample(aten::Machine& machine, const Located& step, const aten::Value& x);

  const NamedTensors& weights_;
  StoredValues values_;
  std::map<std::string, aten::Value> tensors_;
};

}  // namespace kinkbound::io
