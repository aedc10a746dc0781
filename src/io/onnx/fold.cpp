#include "io/onnx/fold.hpp"

#include <cmath>

#include "base/require.hpp"

namespace kinkbound::io {

Tensor folded(const std::vector<Tensor>& operands, double (*function)(Numbers),
              bool (*is_exact)(Numbers, double)) {
  Shape shape;
  bool rounded = false;
  for (const Tensor& operand : operands) {
    shape = broadcast_shape(shape, operand.shape);
    rounded = rounded || operand.offset.rounded();
  }
  std::vector<Tensor> full = operands;
  for (Tensor& operand : full) {
    operand = broadcast(operand, shape);
  }
  const Element element = operands[0].element;
  Matrix values(element_count(shape), 1);
  std::vector<double> numbers(full.size());
  for (Index i = 0; i < values.size(); ++i) {
    for (size_t k = 0; k < full.size(); ++k) {
      numbers[k] = full[k].values()[i];
      require(!std::isnan(numbers[k]), "a constant is NaN");
    }
    const double value = function(numbers);
    require(!std::isnan(value), "it is undefined for its constants");
    values(i) = is_float(element) ? value : std::trunc(value);
    rounded = rounded || (is_float(element) && !is_exact(numbers, value));
  }
  return Tensor::constant(shape, element, std::move(values), rounded);
}

}  // namespace kinkbound::io
