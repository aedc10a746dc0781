// Quantised weights. They become the floats that a runtime would compute from them.
#include <algorithm>
#include <cmath>

#include "base/require.hpp"
#include "formats/onnx/axes.hpp"
#include "formats/onnx/number_formats.hpp"
#include "formats/onnx/operators.hpp"
#include "formats/onnx/stored_tensor.hpp"

namespace kinkbound::io {
namespace {

// For each element of input 0, the place of its scale and zero point.
std::vector<Index> scale_places(Node& node) {
  const Tensor& tensor = node.input(0);
  const Tensor& scale = node.constant(1);
  const Index given_axis = node.integer("axis").value_or(1);
  const Index block = node.integer("block_size").value_or(0);
  require(block >= 0, "its 'block_size' is negative");
  require(!node.has_input(2) || node.constant(2).shape == scale.shape ||
              (node.input(2).size() == 1 && scale.size() == 1),
          "its scale and zero point differ in shape");
  if (scale.size() == 1) {
    return shaped::broadcast({}, tensor.shape).places;
  }
  const Index axis = checked_axis(given_axis, tensor.rank());
  const Index length = tensor.shape[axis];
  Shape expected = {length};
  if (block > 0) {
    expected = tensor.shape;
    expected[axis] = (length - 1) / block + 1;
  }
  require(scale.shape == expected, "its scale has the shape {}, but {} takes {}",
          shape_text(scale.shape), shape_text(tensor.shape), shape_text(expected));
  if (block == 0) {
    Shape strides(tensor.rank(), 0);
    strides[axis] = 1;
    return shaped::strided(tensor.shape, strides).places;
  }
  std::vector<Places> picks = shaped::whole_axes(tensor.shape);
  for (Index& position : picks[axis]) {
    position /= block;
  }
  return shaped::along_last(scale.shape, picks).places;
}

// convert(value, scale, zero point) for each element.
template <typename Convert>
Tensor rescaled_weights(Node& node, Element element, const Convert& convert) {
  const Tensor& tensor = node.input(0);
  require(tensor.is_constant(),
          "it quantises values that depend on the input, which is not affine: export the float "
          "model, or quantise only the weights");
  const std::vector<Index> places = scale_places(node);
  const std::span<const double> scales = node.input(1).constants();
  const std::span<const double> zeros =
      node.has_input(2) ? node.input(2).constants() : std::span<const double>();
  Matrix values(tensor.size(), 1);
  for (Index i = 0; i < values.size(); ++i) {
    values(i) =
        convert(tensor.constants()[i], scales[places[i]], zeros.empty() ? 0 : zeros[places[i]]);
  }
  return Tensor::constant(tensor.shape, element, std::move(values),
                          tensor.rounded || node.input(1).rounded);
}

// The float type that an attribute names, or else the scale's.
Element arithmetic_type(Node& node, std::string_view attribute) {
  const Index given = node.integer(attribute).value_or(0);
  const Element element = given == 0 ? node.input(1).element : onnx_element(given);
  require(is_float(element), "its scale is no ordinary float, so '{}' must name one", attribute);
  return element;
}

Tensor read_dequantize(Node& node) {
  const Element element = arithmetic_type(node, "output_dtype");
  return rescaled_weights(node, element, [&](double code, double scale, double zero) {
    return rounded_to(element, (code - zero) * scale);
  });
}

std::pair<Element, IntegerRange> quantised_type(Node& node) {
  const Index given = node.integer("output_dtype").value_or(0);
  if (const NarrowFormat* narrow = NarrowFormat::find(given)) {
    require(narrow->is_integer(), "quantising to floats is not read: store the quantised weights");
    return {kNarrowElement, narrow->range()};
  }
  const Element implied = node.has_input(2) ? node.input(2).element : Element::u8;
  const Element element = given == 0 ? implied : onnx_element(given);
  require(!is_float(element) && byte_size(element) <= 2,
          "without 'output_dtype', only 8-bit and 16-bit integers are read: store the quantised "
          "weights");
  return {element, integer_range(element)};
}

Tensor read_quantize(Node& node) {
  node.ignore("saturate");  // for 8-bit floats only
  const Element precision = arithmetic_type(node, "precision");
  const auto type = quantised_type(node);
  return rescaled_weights(node, type.first, [&](double value, double scale, double zero) {
    require(scale != 0, "it divides by a scale of zero");
    const double steps = rounded_to(precision, value) / rounded_to(precision, scale);
    return std::clamp(std::nearbyint(rounded_to(precision, steps)) + zero, type.second.least,
                      type.second.most);
  });
}

}  // namespace

std::span<const Operator> quantised_operators() {
  static constexpr Operator kTable[] = {{"DequantizeLinear", Role::affine, 3, read_dequantize},
                                        {"QuantizeLinear", Role::affine, 3, read_quantize}};
  return kTable;
}

}  // namespace kinkbound::io
