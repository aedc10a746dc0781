#include "formats/onnx/constants.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/require.hpp"
#include "formats/onnx/number_formats.hpp"

namespace kinkbound::io {

Tensor worked_out(const std::vector<Tensor>& operands, double (*function)(Numbers),
                  bool (*is_exact)(Numbers, double)) {
  Shape shape;
  bool rounded = false;
  for (const Tensor& operand : operands) {
    shape = broadcast_shape(shape, operand.shape);
    rounded = rounded || operand.rounded;
  }
  // Empty where an operand has all entries, or only one.
  std::vector<Places> places;
  for (const Tensor& operand : operands) {
    const bool is_plain = operand.size() == 1 || operand.size() == element_count(shape);
    places.push_back(is_plain ? Places() : shaped::broadcast(operand.shape, shape).places);
  }
  const Element element = operands[0].element;
  Matrix values(element_count(shape), 1);
  std::vector<double> numbers(operands.size());
  for (Index i = 0; i < values.size(); ++i) {
    for (size_t k = 0; k < operands.size(); ++k) {
      const Matrix& own = *operands[k].numbers;
      numbers[k] = own.data()[own.size() == 1 ? 0 : (places[k].empty() ? i : places[k][i])];
      require(!std::isnan(numbers[k]), "a constant is NaN");
    }
    const double value = function(numbers);
    require(!std::isnan(value), "it is undefined for its constants");
    values(i) = is_float(element) ? value : std::trunc(value);
    rounded = rounded || (is_float(element) && !is_exact(numbers, value));
  }
  return Tensor::constant(shape, element, std::move(values), rounded);
}

void round_as_runtime(std::string_view op, Tensor& result) {
  // Rounding these in float64 first does not change what a shorter float gets.
  static const std::set<std::string_view> rounded_once = {"Add", "Sub",  "Mul",
                                                          "Div", "Sqrt", "Reciprocal"};
  static const std::set<std::string_view> in_any_order = {"Sum",
                                                          "Mean",
                                                          "MatMul",
                                                          "Gemm",
                                                          "Einsum",
                                                          "ReduceSum",
                                                          "ReduceMean",
                                                          "ReduceProd",
                                                          "CumSum",
                                                          "Conv",
                                                          "ConvTranspose",
                                                          "AveragePool",
                                                          "GlobalAveragePool",
                                                          "BatchNormalization"};
  if (!result.is_constant() || !is_float(result.element)) {
    return;
  }
  Matrix values(result.size(), 1);
  std::ranges::transform(result.constants(), values.data(),
                         [&](double value) { return rounded_to(result.element, value); });
  const bool unchanged =
      std::equal(result.constants().begin(), result.constants().end(), values.data());
  require(rounded_once.contains(op) || (unchanged && !in_any_order.contains(op)),
          "its rounding depends on the runtime, and its result is then floored or compared: store "
          "that result as a constant");
  result = Tensor::constant(result.shape, result.element, std::move(values));
}

void require_no_overflow(const Tensor& result) {
  if (!result.is_constant() || is_float(result.element)) {
    return;
  }
  const IntegerRange range = integer_range(result.element);
  for (const double value : result.constants()) {
    require(range.least <= value && value <= range.most,
            "its result {} is outside the range of its integer type, and would wrap around", value);
  }
}

}  // namespace kinkbound::io
