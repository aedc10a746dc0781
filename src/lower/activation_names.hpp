// What each framework calls the functions that take no parameter there.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace kinkbound::io {

enum class Dialect : std::uint8_t {
  onnx,
  aten,
  /// The classes of torch.nn.
  torch_nn,
  keras,
  /// The names that came with Keras 2.4 or later.
  newer_keras,
  /// In lower case.
  matlab
};

struct Spelling {
  std::string_view theirs;
  /// As TensorGraph::activate takes it.
  std::string_view ours;
};

std::vector<Spelling> spellings(Dialect dialect);
/// Empty if the dialect has no such name.
std::string_view activation_called(std::string_view theirs, Dialect dialect);

}  // namespace kinkbound::io
