// Operators that are worked out where all their inputs are constants, as in a positional encoding
// or a weight normalisation. Most are no part of a network otherwise.
#include <Eigen/LU>
#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>

#include "base/require.hpp"
#include "formats/onnx/axes.hpp"
#include "formats/onnx/fold.hpp"
#include "formats/onnx/operators.hpp"
#include "formats/onnx/stored_tensor.hpp"

namespace kinkbound::io {
namespace {

using Group = std::vector<double>;

template <double (*Function)(double)>
Tensor read_function(Node& node) {
  return folded(
      {node.constant(0)}, [](Numbers x) { return Function(x[0]); }, is_never_exact);
}

Tensor read_round(Node& node) {
  return folded({node.constant(0)}, [](Numbers x) { return std::nearbyint(x[0]); });
}

Tensor read_thresholded_relu(Node& node) {
  return folded({node.constant(0), scalar(node.real("alpha").value_or(1))},
                [](Numbers x) { return x[0] > x[1] ? x[0] : 0; });
}

Tensor read_shrink(Node& node) {
  return folded(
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
  Tensor truth = folded({node.constant(0), detects("detect_negative"), detects("detect_positive")},
                        [](Numbers x) { return std::isinf(x[0]) ? x[x[0] < 0 ? 1 : 2] : 0; });
  truth.element = Element::u8;
  return truth;
}

template <typename Operation>
Tensor read_bitwise(Node& node) {
  return folded({node.constant(0), node.constant(1)}, [](Numbers x) {
    require(std::max(std::abs(x[0]), std::abs(x[1])) < 0x1p53, "its integers are too large");
    return static_cast<double>(Operation()(static_cast<Index>(x[0]), static_cast<Index>(x[1])));
  });
}

double squares_of(const Group& x) { return std::inner_product(x.begin(), x.end(), x.begin(), 0.0); }
double length_of(const Group& x) { return std::sqrt(squares_of(x)); }
double total_of(const Group& x) { return std::accumulate(x.begin(), x.end(), 0.0); }
double log_of_total(const Group& x) { return std::log(total_of(x)); }
double greatest_of(const Group& x) { return std::ranges::max(x); }
double least_of(const Group& x) { return std::ranges::min(x); }
double sizes_of(const Group& x) {
  return std::accumulate(x.begin(), x.end(), 0.0,
                         [](double sum, double value) { return sum + std::abs(value); });
}
double log_sum_exp(const Group& x) {
  const double top = greatest_of(x);
  return top + std::log(std::accumulate(x.begin(), x.end(), 0.0, [&](double sum, double value) {
           return sum + std::exp(value - top);
         }));
}

template <typename Reduce>
Tensor reduced_constant(const Tensor& tensor, const Reduction& reduction, const Reduce& reduce,
                        bool is_exact = false) {
  require(reduction.count > 0, "it acts on a tensor with no elements");
  Matrix results(element_count(reduction.shape), 1);
  Group group(reduction.count);
  for (Index row = 0; row < results.size(); ++row) {
    for (Index i = 0; i < reduction.count; ++i) {
      group[i] = tensor.values()[reduction.sources[row * reduction.count + i]];
      require(!std::isnan(group[i]), "a constant is NaN");
    }
    results(row) = is_float(tensor.element) ? reduce(group) : std::trunc(reduce(group));
  }
  return Tensor::constant(reduction.shape, tensor.element, std::move(results),
                          tensor.rounded() || (!is_exact && is_float(tensor.element)));
}

template <double (*Reduce)(const Group&), bool IsExact = false>
Tensor read_reduction(Node& node) {
  return reduced_constant(node.constant(0), listed_reduction(node), Reduce, IsExact);
}

template <int Sign>
Tensor read_place_of_extreme(Node& node) {
  const Tensor& tensor = node.constant(0);
  const bool last = node.integer("select_last_index").value_or(0) != 0;
  const Reduction reduction = reduction_over(tensor.shape, {node.integer("axis").value_or(0)},
                                             node.integer("keepdims").value_or(1) != 0);
  const auto place = [&](const Group& x) {
    size_t best = 0;
    for (size_t i = 1; i < x.size(); ++i) {
      best = Sign * x[i] > Sign * x[best] || (last && x[i] == x[best]) ? i : best;
    }
    return static_cast<double>(best);
  };
  Tensor places = reduced_constant(tensor, reduction, place, true);
  places.element = Element::i64;
  return places;
}

Tensor read_constant_top_k(Node& node) {
  const Tensor& tensor = node.constant(0);
  const TopK top(node);
  const Reduction reduction = reduction_over(tensor.shape, {top.axis}, true);
  const bool places = node.output_index() == 1;
  require(std::ranges::none_of(tensor.values(), [](double x) { return std::isnan(x); }),
          "a constant is NaN");
  Matrix sorted(tensor.size(), 1);
  for (auto group = reduction.sources.begin(); group != reduction.sources.end();
       group += reduction.count) {
    Shape order = progression(reduction.count);
    std::ranges::stable_sort(order, std::greater(),
                             [&](Index i) { return top.sign * tensor.values()[group[i]]; });
    for (Index i = 0; i < reduction.count; ++i) {
      sorted(group[i]) = places ? static_cast<double>(order[i]) : tensor.values()[group[order[i]]];
    }
  }
  return top.first_of(Tensor::constant(tensor.shape, places ? Element::i64 : tensor.element,
                                       std::move(sorted), tensor.rounded()));
}

Tensor read_largest_of_channels(Node& node) {
  const Tensor& tensor = node.constant(0);
  require(tensor.rank() >= 2, "the shape {} has no channels", shape_text(tensor.shape));
  return reduced_constant(tensor,
                          reduction_over(tensor.shape, progression(tensor.rank() - 2, 2), true),
                          greatest_of, true);
}

Tensor read_determinant(Node& node) {
  const Tensor& tensor = node.constant(0);
  require(tensor.rank() >= 2 && tensor.shape.back() == tensor.shape.end()[-2],
          "the shape {} holds no square matrices", shape_text(tensor.shape));
  const Index side = tensor.shape.back();
  SparseWriter::require_entries(tensor.size() * side);
  return reduced_constant(
      tensor, reduction_over(tensor.shape, {-2, -1}, false), [&](const Group& x) {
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
  SparseWriter::require_entries(tensor.size() * length);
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
      const Numbers number = tensor.values().subspan((first + k * stride) * parts, parts);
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
  Tensor result = folded({counted, reshaped(places, spread), scalar(depth),
                          scalar(levels.values()[0]), scalar(levels.values()[1])},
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
  Shape found = progression(tensor.size());
  std::erase_if(found, [&](Index i) { return tensor.values()[i] == 0; });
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
      {"ReduceMax", Role::constant, 2, read_reduction<greatest_of, true>, true},
      {"ReduceMin", Role::constant, 2, read_reduction<least_of, true>, true},
      {"ReduceL1", Role::constant, 2, read_reduction<sizes_of>},
      {"ReduceL2", Role::constant, 2, read_reduction<length_of>},
      {"ReduceSumSquare", Role::constant, 2, read_reduction<squares_of>},
      {"ReduceLogSum", Role::constant, 2, read_reduction<log_of_total>},
      {"ReduceLogSumExp", Role::constant, 2, read_reduction<log_sum_exp>, true},
      {"ArgMax", Role::constant, 1, read_place_of_extreme<1>, true},
      {"ArgMin", Role::constant, 1, read_place_of_extreme<-1>, true},
      {"TopK", Role::constant, 2, read_constant_top_k, true},
      {"GlobalMaxPool", Role::constant, 1, read_largest_of_channels},
      {"Det", Role::constant, 1, read_determinant},
      {"DFT", Role::constant, 3, read_fourier_transform},
      {"EyeLike", Role::constant, 1, read_eye_like, true},
      {"OneHot", Role::constant, 3, read_one_hot},
      {"NonZero", Role::constant, 1, read_non_zero, true}};
  return kTable;
}

}  // namespace kinkbound::io
