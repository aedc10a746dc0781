#include "formats/onnx/tensor.hpp"

#include <algorithm>
#include <utility>

#include "base/require.hpp"
#include "formats/onnx/steps.hpp"

namespace kinkbound::io {
namespace {

Tensor multiplied_out(const LinearMap& map, const Tensor& tensor, Shape shape,
                      LargeProducts* products) {
  Tensor result{std::move(shape), tensor.element, map.times(tensor.offset, products), {}, {}};
  for (const auto& [source, term] : tensor.terms) {
    result.terms.emplace(source, map.times(term, products));
  }
  result.steps = tensor.steps;
  result.follows_units = tensor.follows_units;
  return result;
}

// Whether multiplying a sparse map into the tensor only moves numbers, or changes their signs.
bool only_moves(LinearMap::Form form, const Tensor& tensor) {
  using enum LinearMap::Form;
  if (form <= selection) {
    return true;
  }
  return tensor.terms.size() == 1 && tensor.offset.all_zero() &&
         tensor.terms.begin()->second.form() <= (form == scaling ? selection : identity);
}

Tensor summed(Tensor sum, const Tensor& other) {
  sum.offset = sum.offset + other.offset;
  for (const auto& [source, term] : other.terms) {
    if (const auto [place, is_new] = sum.terms.emplace(source, term); !is_new) {
      place->second = place->second + term;
    }
  }
  sum.steps = sum.steps != nullptr ? sum.steps : other.steps;
  sum.follows_units = sum.follows_units || other.follows_units;
  return sum;
}

}  // namespace

Tensor Tensor::constant(Shape shape, Element element, Matrix values, bool rounded) {
  const Index count = values.size();
  if (shape.size() >= 2 && count > 0) {
    values.resize(shape[0], count / shape[0]);  // keeps the entries, and lets a graph share them
  }
  return {
      std::move(shape), element, LinearMap(std::move(values), rounded).reshaped(count, 1), {}, {}};
}

Tensor Tensor::variables(Shape shape, Element element, Source source) {
  const Index count = element_count(shape);
  Tensor tensor{
      std::move(shape), element, LinearMap(count, 1), {{source, LinearMap::identity(count)}}, {}};
  tensor.follows_units = source != kInput;
  return tensor;
}

bool Tensor::rounded() const {
  return offset.rounded() ||
         std::ranges::any_of(terms, [](const auto& term) { return term.second.rounded(); });
}

Tensor mapped(const LinearMap& map, const Tensor& tensor, Shape shape, LargeProducts* products) {
  StoredSteps* steps = tensor.steps;
  if (steps == nullptr || tensor.size() == 0 || map.rows() == 0) {
    return multiplied_out(map, tensor, std::move(shape), products);
  }
  const LinearMap::Form form = map.form();
  if (form == LinearMap::Form::dense) {
    return steps->applied(map.to_operator(), map.rounded(), tensor, std::move(shape));
  }
  return multiplied_out(map, only_moves(form, tensor) ? tensor : steps->as_node(tensor),
                        std::move(shape), products);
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
  require(count <= SparseWriter::kMaxEntries, "the result has {} elements, over the limit of {}",
          count, SparseWriter::kMaxEntries);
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
  const Tensor first = broadcast(left, shape);
  const Tensor second = broadcast(right, shape);
  Tensor sum = summed(first, second);
  if (sum.steps != nullptr && sum.rounded()) {
    return summed(sum.steps->as_node(first), sum.steps->as_node(second));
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
