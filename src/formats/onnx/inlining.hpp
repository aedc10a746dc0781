// Puts the nodes of local functions, and of chosen branches, in the place of their callers.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <tuple>

namespace kinkbound::onnx {
class FunctionProto;
class ModelProto;
}  // namespace kinkbound::onnx

namespace kinkbound::io {

inline constexpr int kMaxOnnxNodes = 100'000;

/// Throws InputError for a damaged call, and past the limits.
class Inliner {
 public:
  /// It changes the model's graph.
  explicit Inliner(onnx::ModelProto& model);

  void expand_calls();
  /// The node at `place` is an If.
  void take_branch(int place, bool condition);

 private:
  class Expansion;

  onnx::ModelProto& model_;
  /// By domain, name and overload.
  std::map<std::tuple<std::string, std::string, std::string>, const onnx::FunctionProto*>
      functions_;
  int scopes_ = 0;
  int copied_nodes_ = 0;
  size_t copied_bytes_ = 0;
};

}  // namespace kinkbound::io
