// The value of an edge in a graph: a tensor, and what ONNX says about it.
#pragma once

#include <string>

#include "lower/tensor.hpp"

namespace kinkbound::io {

using shaped::broadcast_shape;
using shaped::counting;
using shaped::Places;
using shaped::strides_of;

struct Curve;

struct Tensor : shaped::Tensor {
  Tensor() = default;
  Tensor(shaped::Tensor values, Element type) : shaped::Tensor(std::move(values)), element(type) {}
  static Tensor constant(Shape shape, Element element, Matrix values, bool rounded = false) {
    return {of(std::move(shape), std::move(values), rounded), element};
  }

  /// Axes are counted with a sign.
  [[nodiscard]] Index rank() const { return std::ssize(shape); }

  Element element = Element::f64;
  /// The operators of an output head that the graph has applied, and this value leaves out.
  std::vector<std::string> head;
  /// If set, the tensor is this curve's, and `value` is that of its base. Only elementwise
  /// operators meet such a tensor: see curve.hpp.
  std::shared_ptr<const Curve> curve;
};

inline Tensor reshaped(Tensor tensor, Shape shape) {
  tensor.shape = shaped::reshaped(tensor, std::move(shape)).shape;
  return tensor;
}

inline Tensor scalar(double value) { return {shaped::scalar(value), Element::f64}; }

}  // namespace kinkbound::io
