#include "io/onnx/tensor.hpp"

#include <algorithm>
#include <utility>

#include "base/require.hpp"

namespace kinkbound::io {

Tensor Tensor::constant(Shape shape, Element element, Matrix values, bool rounded) {
  const Index count = values.size();
  return {
      std::move(shape), element, LinearMap(std::move(values), rounded).reshaped(count, 1), {}, {}};
}

Tensor Tensor::variables(Shape shape, Element element, Source source) {
  const Index count = element_count(shape);
  return {
      std::move(shape), element, LinearMap(count, 1), {{source, LinearMap::identity(count)}}, {}};
}

Tensor mapped(const LinearMap& map, const Tensor& tensor, Shape shape) {
  Tensor result{std::move(shape), tensor.element, map * tensor.offset, {}, {}};
  for (const auto& [source, term] : tensor.terms) {
    result.terms.emplace(source, map * term);
  }
  return result;
}

Tensor reshaped(Tensor tensor, Shape shape) {
  if (element_count(shape) != tensor.size()) {
    refuse("the shapes do not match: {} cannot become {}", shape_text(tensor.shape),
           shape_text(shape));
  }
  tensor.shape = std::move(shape);
  return tensor;
}

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) {
    strides[axis - 1] = strides[axis] * shape[axis];
  }
  return strides;
}

std::vector<Index> strided_indices(const Shape& shape, const Shape& strides, Index first) {
  const Index count = element_count(shape);
  require(count <= CompressedRows::kMaxEntries, "the result has {} elements, over the limit of {}",
          count, CompressedRows::kMaxEntries);
  std::vector<Index> indices(count);
  Shape position(shape.size(), 0);
  for (Index& index : indices) {
    index = first;
    for (size_t axis = shape.size(); axis-- > 0;) {
      first += strides[axis];
      if (++position[axis] < shape[axis]) {
        break;
      }
      first -= strides[axis] * std::exchange(position[axis], 0);
    }
  }
  return indices;
}

Tensor strided(const Tensor& tensor, const Shape& shape, const Shape& strides, Index first) {
  return mapped(LinearMap::selection(strided_indices(shape, strides, first), tensor.size()), tensor,
                shape);
}

Tensor permuted(const Tensor& tensor, const Shape& axes) {
  const Shape old_strides = strides_of(tensor.shape);
  Shape shape;
  Shape strides;
  for (const Index axis : axes) {
    shape.push_back(tensor.shape[axis]);
    strides.push_back(old_strides[axis]);
  }
  return strided(tensor, shape, strides);
}

Shape broadcast_shape(const Shape& left, const Shape& right) {
  Shape shape = left.size() >= right.size() ? left : right;
  const Shape& shorter = left.size() >= right.size() ? right : left;
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    Index& length = shape[shape.size() - shorter.size() + axis];
    if (length == 1) {
      length = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != length) {
      refuse("the shapes {} and {} do not match", shape_text(left), shape_text(right));
    }
  }
  return shape;
}

Shape broadcast_strides(const Shape& from, const Shape& to) {
  if (broadcast_shape(from, to) != to) {
    refuse("the shapes {} and {} do not match", shape_text(from), shape_text(to));
  }
  Shape strides = strides_of(from);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    strides[axis] = from[axis] == 1 ? 0 : strides[axis];
  }
  strides.insert(strides.begin(), to.size() - from.size(), 0);
  return strides;
}

Tensor broadcast(const Tensor& tensor, const Shape& shape) {
  const Shape strides = broadcast_strides(tensor.shape, shape);
  return element_count(shape) == tensor.size() ? reshaped(tensor, shape)
                                               : strided(tensor, shape, strides);
}

Tensor added(const Tensor& left, const Tensor& right) {
  const Shape shape = broadcast_shape(left.shape, right.shape);
  Tensor sum = broadcast(left, shape);
  const Tensor other = broadcast(right, shape);
  sum.offset = sum.offset + other.offset;
  for (const auto& [source, term] : other.terms) {
    if (const auto [place, is_new] = sum.terms.emplace(source, term); !is_new) {
      place->second = place->second + term;
    }
  }
  return sum;
}

Tensor scaled(const Tensor& tensor, const Tensor& factors) {
  const Shape shape = broadcast_shape(tensor.shape, factors.shape);
  return mapped(LinearMap::diagonal(broadcast(factors, shape).values(), factors.offset.rounded()),
                broadcast(tensor, shape), shape);
}

Tensor scalar(double value) {
  return Tensor::constant({}, Element::f64, Matrix::Constant(1, 1, value));
}

}  // namespace kinkbound::io
