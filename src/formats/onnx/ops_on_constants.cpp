// Operators that are worked out where all their inputs are constants, as in a positional
// encoding. Most are no part of a network otherwise.
#include <Eigen/LU>
#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>

#include "base/require.hpp"
#include "formats/onnx/axes.hpp"
#include "formats/onnx/constants.hpp"
#include "formats/onnx/operators.hpp"
#include "formats/onnx/stored_tensor.hpp"

namespace kinkbound::io {
namespace {

using Group = std::vector<double>;

template <double (*Function)(double)>
Tensor read_function(Node& node) {
  return worked_out(
      {node.constant(0)}, [](Numbers x) { return Function(x[0]); }, is_never_exact);
}

Tensor read_round(Node& node) {
  return worked_out({node.constant(0)}, [](Numbers x) { return std::nearbyint(x[0]); });
}

Tensor read_thresholded_relu(Node& node) {
  return worked_out({node.constant(0), scalar(node.real("alpha").value_or(1))},
                    [](Numbers x) { return x[0] > x[1] ? x[0] : 0; });
}

Tensor read_shrink(Node& node) {
  return worked_out(
      {node.constant(0), scalar(node.real("lambd").value_or(0.5)),
       scalar(node.real("bias").value_or(0))},
      [](Numbers x) {
        const double unless_low = x[0] > x[1] ? x[0] - x[2] : 0;
        return x[0] < -x[1] ? x[0] + x[2] : unless_low;
      },
      is_never_exact);
}

Tensor read_is_inf(Node& node) {
  const auto detects = [&](const char* name) {
    return scalar(node.integer(name).value_or(1) != 0 ? 1 : 0);
  };
  Tensor truth =
      worked_out({node.constant(0), detects("detect_negative"), detects("detect_positive")},
                 [](Numbers x) { return std::isinf(x[0]) ? x[x[0] < 0 ? 1 : 2] : 0; });
  truth.element = Element::u8;
  return truth;
}

template <typename Operation>
Tensor read_bitwise(Node& node) {
  return worked_out({node.constant(0), node.constant(1)}, [](Numbers x) {
    require(std::max(std::abs(x[0]), std::abs(x[1])) < 0x1p53, "its integers are too large");
    return static_cast<double>(Operation()(static_cast<Index>(x[0]), static_cast<Index>(x[1])));
  });
}

template <typename Reduce>
Tensor reduced_constant(const Tensor& tensor, const shaped::Groups& groups, const Reduce& reduce,
                        bool is_exact = false) {
  require(!tensor.numbers->hasNaN(), "a constant is NaN");
  Matrix results(groups.members.size(), 1);
  std::ranges::transform(groups.members, results.data(), [&](const Places& members) {
    Group group(members.size());
    std::ranges::transform(members, group.begin(), [&](Index i) { return tensor.constants()[i]; });
    return is_float(tensor.element) ? reduce(group) : std::trunc(reduce(group));
  });
  return Tensor::constant(groups.shape, tensor.element, std::move(results),
                          tensor.rounded || (!is_exact && is_float(tensor.element)));
}

// Exporters multiply the lengths of axes with it.
Tensor read_reduce_prod(Node& node) {
  const Tensor& tensor = node.constant(0);
  return reduced_constant(tensor, listed_groups(node), [&](const Group& x) {
    const double product = std::accumulate(x.begin(), x.end(), 1.0, std::multiplies());
    require(is_float(tensor.element) || std::abs(product) < 0x1p31, "its product is too large");
    return product;
  });
}

template <int Sign>
Tensor read_place_of_extreme(Node& node) {
  const Tensor& tensor = node.constant(0);
  const bool last = node.integer("select_last_index").value_or(0) != 0;
  require(tensor.size() > 0, "it acts on a tensor with no elements");
  const shaped::Groups groups = shaped::across_axes(
      tensor.shape, {node.integer("axis").value_or(0)}, node.integer("keepdims").value_or(1) != 0);
  const auto place = [&](const Group& x) {
    size_t best = 0;
    for (size_t i = 1; i < x.size(); ++i) {
      best = Sign * x[i] > Sign * x[best] || (last && x[i] == x[best]) ? i : best;
    }
    return static_cast<double>(best);
  };
  Tensor places = reduced_constant(tensor, groups, place, true);
  places.element = Element::i64;
  return places;
}

Tensor read_constant_top_k(Node& node) {
  const Tensor& tensor = node.constant(0);
  const TopK top(node);
  const shaped::Groups groups = shaped::across_axes(tensor.shape, {top.axis});
  const bool places = node.output_index() == 1;
  require(!tensor.numbers->hasNaN(), "a constant is NaN");
  Matrix sorted(tensor.size(), 1);
  for (const Places& group : groups.members) {
    Places order = counting(0, std::ssize(group));
    std::ranges::stable_sort(order, std::greater(),
                             [&](Index i) { return top.sign * tensor.constants()[group[i]]; });
    for (Index i = 0; i < std::ssize(group); ++i) {
      sorted(group[i]) =
          places ? static_cast<double>(order[i]) : tensor.constants()[group[order[i]]];
    }
  }
  return {top.first_of(node, Tensor::of(tensor.shape, std::move(sorted), tensor.rounded)),
          places ? Element::i64 : tensor.element};
}

Tensor read_determinant(Node& node) {
  const Tensor& tensor = node.constant(0);
  require(tensor.rank() >= 2 && tensor.size() > 0 && tensor.shape.back() == tensor.shape.end()[-2],
          "the shape {} holds no square matrices", shape_text(tensor.shape));
  const Index side = tensor.shape.back();
  shaped::require_weights(tensor.size() * side);
  return reduced_constant(
      tensor, shaped::across_axes(tensor.shape, {-2, -1}, false), [&](const Group& x) {
        return Eigen::Map<const Matrix>(x.data(), side, side).fullPivLu().determinant();
      });
}

Tensor read_fourier_transform(Node& node) {
  const Tensor& tensor = node.constant(0);
  const Index parts = tensor.rank() >= 2 ? tensor.shape.back() : 0;
  require((parts == 1 || parts == 2) && tensor.size() > 0,
          "the shape {} holds neither real nor complex numbers", shape_text(tensor.shape));
  const auto one_integer = [&](size_t input) {
    static_cast<void>(node.constant_number(input));
    return node.constant_integers(input)[0];
  };
  const Index given = node.has_input(2)
                          ? one_integer(2)
                          : node.integer("axis").value_or(node.reading().opset < 20 ? 1 : -2);
  const Index axis = checked_axis(checked_axis(given, tensor.rank()), tensor.rank() - 1);
  const Index length = node.has_input(1) ? one_integer(1) : tensor.shape[axis];
  const bool inverse = node.integer("inverse").value_or(0) != 0;
  const bool one_sided = node.integer("onesided").value_or(0) != 0;
  require(length > 0 && length <= kMaxElements && !(inverse && one_sided),
          "it is read with a positive length, and with both sides if it is inverse");
  shaped::require_weights(tensor.size() * length);
  Shape shape = tensor.shape;
  shape[axis] = one_sided ? length / 2 + 1 : length;
  shape.back() = 2;
  const Index stride = strides_of(tensor.shape)[axis] / parts;
  const double turn = (inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(length);
  Matrix results(element_count(shape) / 2, 2);
  for (Index place = 0; place < results.rows(); ++place) {
    const Index frequency = place / stride % shape[axis];
    const Index first = place / stride / shape[axis] * tensor.shape[axis] * stride + place % stride;
    std::complex<double> sum;
    for (Index k = 0; k < std::min(length, tensor.shape[axis]); ++k) {
      const Numbers number = tensor.constants().subspan((first + k * stride) * parts, parts);
      sum += std::complex(number[0], parts == 2 ? number[1] : 0) *
             std::polar(1.0, turn * static_cast<double>(frequency * k % length));
    }
    sum /= inverse ? static_cast<double>(length) : 1;
    results.row(place) << sum.real(), sum.imag();
  }
  return Tensor::constant(shape, tensor.element, std::move(results), true);
}

Tensor read_eye_like(Node& node) {
  const Tensor& tensor = node.input(0);
  require(tensor.rank() == 2, "the shape {} is no matrix", shape_text(tensor.shape));
  const Index above = node.integer("k").value_or(0);
  const std::optional<Index> type = node.integer("dtype");
  Matrix values(tensor.size(), 1);
  for (Index i = 0; i < tensor.size(); ++i) {
    values(i) = i % tensor.shape[1] - i / tensor.shape[1] == above ? 1 : 0;
  }
  return Tensor::constant(tensor.shape, type ? onnx_element(*type) : tensor.element,
                          std::move(values));
}

Tensor read_one_hot(Node& node) {
  const Tensor& places = node.constant(0);
  const double depth = std::trunc(node.constant_number(1));
  const Tensor& levels = node.constant(2);
  require(depth >= 1 && depth <= kMaxElements && levels.size() == 2,
          "it needs a positive depth and two values");
  const Index axis = checked_axis(node.integer("axis").value_or(-1), places.rank() + 1);
  Shape spread = places.shape;
  spread.insert(spread.begin() + axis, 1);
  Shape along(spread.size(), 1);
  along[axis] = static_cast<Index>(depth);
  const Tensor counted =
      Tensor::constant(along, Element::f64, Vector::LinSpaced(along[axis], 0, depth - 1));
  Tensor result = worked_out({counted, reshaped(places, spread), scalar(depth),
                              scalar(levels.constants()[0]), scalar(levels.constants()[1])},
                             [](Numbers x) {
                               const double place = std::trunc(x[1]);
                               return place == x[0] || place + x[2] == x[0] ? x[4] : x[3];
                             });
  result.element = levels.element;
  return result;
}

Tensor read_non_zero(Node& node) {
  const Tensor& tensor = node.constant(0);
  require(tensor.rank() > 0, "a scalar has no places");
  Shape found = counting(0, tensor.size());
  std::erase_if(found, [&](Index i) { return tensor.constants()[i] == 0; });
  const Shape shape = {tensor.rank(), std::ssize(found)};
  const Shape strides = strides_of(tensor.shape);
  Matrix places(element_count(shape), 1);
  for (Index i = 0; i < places.size(); ++i) {
    const Index axis = i / shape[1];
    const Index place = found[i % shape[1]] / strides[axis] % tensor.shape[axis];
    places(i) = static_cast<double>(place);
  }
  return Tensor::constant(shape, Element::i64, std::move(places));
}

}  // namespace

std::span<const Operator> functions_of_constants() {
  static constexpr Operator kTable[] = {
      {"Sin", Role::constant, 1, read_function<::sin>},
      {"Cos", Role::constant, 1, read_function<::cos>},
      {"Tan", Role::constant, 1, read_function<::tan>},
      {"Asin", Role::constant, 1, read_function<::asin>},
      {"Acos", Role::constant, 1, read_function<::acos>},
      {"Atan", Role::constant, 1, read_function<::atan>},
      {"Sinh", Role::constant, 1, read_function<::sinh>},
      {"Cosh", Role::constant, 1, read_function<::cosh>},
      {"Asinh", Role::constant, 1, read_function<::asinh>},
      {"Acosh", Role::constant, 1, read_function<::acosh>},
      {"Atanh", Role::constant, 1, read_function<::atanh>},
      {"Log", Role::constant, 1, read_function<::log>},
      {"Log1p", Role::constant, 1, read_function<::log1p>},
      {"Expm1", Role::constant, 1, read_function<::expm1>},
      {"Erf", Role::constant, 1, read_function<::erf>},
      {"Round", Role::constant, 1, read_round},
      {"ThresholdedRelu", Role::constant, 1, read_thresholded_relu},
      {"Shrink", Role::constant, 1, read_shrink},
      {"IsInf", Role::constant, 1, read_is_inf, true},
      {"Xor", Role::constant, 2, read_bitwise<std::bit_xor<>>},
      {"BitwiseAnd", Role::constant, 2, read_bitwise<std::bit_and<>>},
      {"BitwiseOr", Role::constant, 2, read_bitwise<std::bit_or<>>},
      {"BitwiseXor", Role::constant, 2, read_bitwise<std::bit_xor<>>}};
  return kTable;
}

std::span<const Operator> operators_on_constant_axes() {
  static constexpr Operator kTable[] = {
      {"ReduceProd", Role::affine, 2, read_reduce_prod},
      {"ArgMax", Role::constant, 1, read_place_of_extreme<1>, true},
      {"ArgMin", Role::constant, 1, read_place_of_extreme<-1>, true},
      {"TopK", Role::constant, 2, read_constant_top_k, true},
      {"Det", Role::constant, 1, read_determinant},
      {"DFT", Role::constant, 3, read_fourier_transform},
      {"EyeLike", Role::constant, 1, read_eye_like, true},
      {"OneHot", Role::constant, 3, read_one_hot},
      {"NonZero", Role::constant, 1, read_non_zero, true}};
  return kTable;
}

}  // namespace kinkbound::io
