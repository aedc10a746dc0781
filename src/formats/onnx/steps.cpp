#include "formats/onnx/steps.hpp"

#include <algorithm>
#include <utility>

#include "base/require.hpp"

namespace kinkbound::io {

Tensor StoredSteps::tensor_of(Value value, Shape shape, Element element, bool follows_units) {
  Tensor tensor = Tensor::variables(std::move(shape), element, value.node);
  tensor.steps = this;
  tensor.follows_units = follows_units;
  return tensor;
}

std::string StoredSteps::rename(std::string name) {
  builder.name(name);
  return std::exchange(name_, std::move(name));
}

Tensor StoredSteps::input(Shape shape, Element element) {
  return tensor_of(GraphBuilder::input(), std::move(shape), element, false);
}

Tensor StoredSteps::after_units(Value value, Shape shape, Element element) {
  return tensor_of(value, std::move(shape), element, true);
}

StoredSteps::Value StoredSteps::value_of(const Tensor& tensor) {
  require(tensor.size() > 0, "it acts on a tensor with no elements");
  rounded = rounded || tensor.rounded();
  const bool has_offset = !tensor.offset.all_zero();
  Vector bias = has_offset ? Vector(LinearMap(tensor.offset).to_matrix()) : Vector();
  std::optional<Value> sum;
  for (const auto& [source, term] : tensor.terms) {
    if (term.all_zero()) {
      continue;
    }
    Value value{source};
    if (bias.size() > 0 || term.form() != LinearMap::Form::identity) {
      value = builder.apply(value, term.to_operator(), std::exchange(bias, Vector()));
    }
    sum = sum ? builder.add(*sum, value) : value;
  }
  if (sum) {
    return *sum;
  }
  const Value input = GraphBuilder::input();
  return builder.apply(input, LinearOperator::gather(Shape(tensor.size(), -1), builder.size(input)),
                       std::move(bias));
}

Tensor StoredSteps::as_node(const Tensor& tensor) {
  if (tensor.is_constant() || tensor.size() == 0) {
    return tensor;
  }
  return tensor_of(value_of(tensor), tensor.shape, tensor.element, tensor.follows_units);
}

Tensor StoredSteps::applied(const LinearOperator& step, bool is_rounded, const Tensor& tensor,
                            Shape shape) {
  rounded = rounded || is_rounded;
  return tensor_of(builder.apply(value_of(tensor), step), std::move(shape), tensor.element,
                   tensor.follows_units);
}

Tensor StoredSteps::as_shared_node(const Tensor& tensor) {
  if (tensor.terms.size() != 1 || !tensor.offset.all_zero() ||
      tensor.terms.begin()->second.form() != LinearMap::Form::selection) {
    return as_node(tensor);
  }
  const LinearOperator step = tensor.terms.begin()->second.to_operator();
  std::vector<std::pair<Index, double>> entries(step.rows());
  for (Index row = 0; row < step.rows(); ++row) {
    step.for_each_in_row(row, [&](Index column, double value) {
      entries[row] = value != 0 ? std::pair(column, value) : entries[row];
    });
  }
  const auto [place, is_new] =
      selections_.try_emplace({tensor.terms.begin()->first, std::move(entries)});
  if (is_new) {
    place->second = value_of(tensor);
  }
  return tensor_of(place->second, tensor.shape, tensor.element, tensor.follows_units);
}

Tensor StoredSteps::extreme(int sign, const Tensor& left, const Tensor& right) {
  Tensor first = as_shared_node(left);
  Tensor second = as_shared_node(right);
  std::pair key(value_of(first).node, value_of(second).node);
  if (excesses_.contains({key.second, key.first})) {
    std::swap(first, second);
    std::swap(key.first, key.second);
  }
  if (!excesses_.contains(key)) {
    excesses_[key] =
        builder.activate(value_of(added(first, scaled(second, scalar(-1)))), {Activation()});
  }
  const Tensor excess = after_units(excesses_[key], first.shape, first.element);
  return sign > 0 ? added(second, excess) : added(first, scaled(excess, scalar(-1)));
}

LinearOperator convolution_step(const Convolution& shape, Matrix kernel, bool transposed) {
  if (transposed) {
    return LinearOperator::transposed_convolution(shape, std::move(kernel));
  }
  const auto covers = [](const Convolution::Axis& axis) {
    return axis.output == 1 && axis.kernel == axis.input && axis.padding == 0 &&
           (axis.dilation == 1 || axis.kernel == 1);
  };
  return shape.groups == 1 && std::ranges::all_of(shape.axes, covers)
             ? LinearOperator::dense(std::move(kernel))
             : LinearOperator::convolution(shape, std::move(kernel));
}

}  // namespace kinkbound::io
