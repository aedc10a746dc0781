// Lets an operator call the lowering that all formats share.
#pragma once

#include "formats/onnx/node.hpp"
#include "formats/onnx/steps.hpp"

namespace kinkbound::io {

class Bridge {
 public:
  /// Throws InputError when folding, unless the node's inputs are constants.
  explicit Bridge(const Node& node);

  [[nodiscard]] shaped::TensorGraph& graph() { return steps_->graph; }
  shaped::Tensor from(const Tensor& tensor);
  shaped::Tensor input(size_t i) { return from(node_.input(i)); }
  /// A scalar of `absent` for one that the node leaves out.
  shaped::Tensor input(size_t i, double absent);
  /// With the type of the first input.
  Tensor result(const shaped::Tensor& tensor);

 private:
  const Node& node_;
  /// Works out an operator on constants.
  StoredSteps scratch_{1};
  StoredSteps* steps_ = &scratch_;
};

}  // namespace kinkbound::io
