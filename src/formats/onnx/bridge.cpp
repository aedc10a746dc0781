#include "formats/onnx/bridge.hpp"

#include "base/require.hpp"
#include "formats/onnx/curve.hpp"

namespace kinkbound::io {

Bridge::Bridge(const Node& node) : node_(node) {
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (node.has_input(i) && !node.input(i).is_constant()) {
      require(node.input(i).steps != nullptr, "it is neither affine nor an activation");
      steps_ = node.input(i).steps;
    }
  }
}

shaped::Tensor Bridge::from(const Tensor& tensor) {
  if (!tensor.is_constant()) {
    return {tensor.shape, {}, steps_->value_of(settled(tensor, node_.reading()))};
  }
  steps_->rounded = steps_->rounded || tensor.rounded();
  return shaped::constant(tensor.shape, {tensor.values().begin(), tensor.values().end()});
}

shaped::Tensor Bridge::input(size_t i, double absent) {
  return node_.has_input(i) ? input(i) : shaped::scalar(absent);
}

Tensor Bridge::result(const shaped::Tensor& tensor) {
  const Element element = node_.input(0).element;
  if (!tensor.is_constant()) {
    return steps_->after_units(graph().built(tensor).value, tensor.shape, element);
  }
  const std::vector<double>& numbers = tensor.constants();
  Matrix values = Eigen::Map<const Vector>(numbers.data(), std::ssize(numbers));
  require(!values.hasNaN(), "it is undefined for its constants");
  return Tensor::constant(tensor.shape, element, std::move(values), true);
}

}  // namespace kinkbound::io
