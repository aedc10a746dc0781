// Sums, means and extremes along axes, and normalisation by stored statistics.
#include <algorithm>
#include <bit>
#include <cmath>

#include "base/require.hpp"
#include "formats/onnx/axes.hpp"
#include "formats/onnx/operators.hpp"
#include "formats/onnx/steps.hpp"
#include "lower/pooling.hpp"

namespace kinkbound::io {
namespace {

Tensor sum_over_divisor(const Tensor& tensor, const Reduction& reduction, Index divisor) {
  SparseWriter map;
  SparseWriter::require_entries(tensor.size());
  const Index rows = element_count(reduction.shape);
  for (Index row = 0; row < rows; ++row) {
    for (Index i = 0; i < reduction.count; ++i) {
      map.add(reduction.sources[row * reduction.count + i], 1 / static_cast<double>(divisor));
    }
    map.end_row();
  }
  const bool rounded = !std::has_single_bit(static_cast<size_t>(divisor));
  return mapped({std::move(map), tensor.size(), rounded}, tensor, reduction.shape);
}

Tensor reduced_to_mean(const Tensor& tensor, const Reduction& reduction) {
  require(is_float(tensor.element), "a mean of integers is not read");
  require(reduction.count > 0, "it takes the mean of no values");
  return sum_over_divisor(tensor, reduction, reduction.count);
}

Tensor read_reduce_sum(Node& node) {
  return sum_over_divisor(node.input(0), listed_reduction(node), 1);
}

Tensor read_reduce_mean(Node& node) {
  return reduced_to_mean(node.input(0), listed_reduction(node));
}

Reduction over_each_channel(const Tensor& tensor) {
  require(tensor.rank() >= 2, "the shape {} has no channels", shape_text(tensor.shape));
  return reduction_over(tensor.shape, progression(tensor.rank() - 2, 2), true);
}

Tensor read_global_average_pool(Node& node) {
  return reduced_to_mean(node.input(0), over_each_channel(node.input(0)));
}

// The maximum for a sign of 1, and the minimum for -1.
Tensor reduced_to_extreme(const Tensor& tensor, const Reduction& reduction, int sign) {
  StoredSteps& steps = *tensor.steps;
  if (reduction.count == 2) {
    // The maxima and the minima of the same pairs then share their units.
    const auto side = [&](Index first) {
      Shape sources = progression(std::ssize(reduction.sources) / 2, first, 2);
      for (Index& source : sources) {
        source = reduction.sources[source];
      }
      return mapped(LinearMap::selection(sources, tensor.size()), tensor, reduction.shape);
    };
    return steps.extreme(sign, side(0), side(1));
  }
  const auto maxima = group_maxima(steps.builder, steps.value_of(scaled(tensor, scalar(sign))),
                                   reduction.groups().members);
  return scaled(steps.after_units(maxima, reduction.shape, tensor.element), scalar(sign));
}

template <int Sign>
Tensor read_reduce_extreme(Node& node) {
  return reduced_to_extreme(node.varying(0), listed_reduction(node), Sign);
}

Tensor read_global_max_pool(Node& node) {
  return reduced_to_extreme(node.varying(0), over_each_channel(node.input(0)), 1);
}

// Exporters write a sort as this.
Tensor read_top_k(Node& node) {
  const Tensor& tensor = node.varying(0);
  const TopK top(node);
  const Reduction reduction = reduction_over(tensor.shape, {top.axis}, true);
  if (top.count == 1) {
    return reduced_to_extreme(tensor, reduction, top.sign);
  }
  std::vector<Shape> groups = reduction.groups().members;
  if (top.sign < 0) {
    std::ranges::for_each(groups, std::ranges::reverse);
  }
  StoredSteps& steps = *tensor.steps;
  const auto sorted = sorted_groups(steps.builder, steps.value_of(tensor), groups);
  return top.first_of(steps.after_units(sorted, tensor.shape, tensor.element));
}

// Exporters multiply the lengths of axes with it.
Tensor read_reduce_prod(Node& node) {
  const Tensor& tensor = node.constant(0);
  const Reduction reduction = listed_reduction(node);
  Matrix products(element_count(reduction.shape), 1);
  for (Index row = 0; row < products.size(); ++row) {
    double product = 1;
    for (Index i = 0; i < reduction.count; ++i) {
      product *= tensor.values()[reduction.sources[row * reduction.count + i]];
    }
    require(is_float(tensor.element) || std::abs(product) < 0x1p31, "its product is too large");
    products(row) = product;
  }
  return Tensor::constant(reduction.shape, tensor.element, std::move(products),
                          is_float(tensor.element));
}

Tensor read_cumulative_sum(Node& node) {
  const Tensor& tensor = node.input(0);
  const Shape axes = node.constant_integers(1);
  require(axes.size() == 1, "it takes one axis, but has {}", axes.size());
  const Index axis = checked_axis(axes[0], tensor.rank());
  const Index skipped = node.integer("exclusive").value_or(0) != 0 ? 1 : 0;
  const bool reverse = node.integer("reverse").value_or(0) != 0;
  const Index length = tensor.shape[axis];
  const Index stride = strides_of(tensor.shape)[axis];
  SparseWriter map;
  SparseWriter::require_entries(tensor.size() * (length + 1) / 2);
  for (Index row = 0; row < tensor.size(); ++row) {
    const Index position = row / stride % length;
    for (Index back = skipped; back <= (reverse ? length - 1 - position : position); ++back) {
      map.add(row + (reverse ? back : -back) * stride, 1);
    }
    map.end_row();
  }
  return mapped({std::move(map), tensor.size()}, tensor, tensor.shape);
}

Tensor read_batch_normalization(Node& node) {
  const Tensor& tensor = node.input(0);
  node.ignore("momentum");
  // Before opset 14, further outputs are the only sign of training.
  require(node.integer("training_mode").value_or(0) == 0 && node.output_count() == 1,
          "it is in training mode, so it is not affine: export the model in evaluation mode");
  require(tensor.rank() >= 1, "a scalar has no channels");
  // With 'spatial' 0, each element of a sample may have statistics of its own.
  const bool per_element = node.integer("spatial").value_or(1) == 0 && node.input(1).rank() > 1;
  const Shape stored = per_element ? Shape(tensor.shape.begin() + 1, tensor.shape.end())
                                   : Shape{tensor.rank() == 1 ? 1 : tensor.shape[1]};
  for (size_t i = 1; i <= 4; ++i) {
    require(node.constant(i).shape == stored, "the shapes {} and {} do not match",
            shape_text(tensor.shape), shape_text(node.input(i).shape));
  }
  Shape aligned = stored;
  aligned.resize(tensor.rank() - 1, 1);

  const double epsilon = node.real("epsilon").value_or(1e-5F);
  Matrix factors(element_count(stored), 1);
  for (Index i = 0; i < factors.size(); ++i) {
    const double variance = node.input(4).values()[i] + epsilon;
    require(variance > 0, "variance {} plus epsilon is not positive", i);
    factors(i) = node.input(1).values()[i] / std::sqrt(variance);
  }
  const Tensor gains = Tensor::constant(aligned, Element::f64, std::move(factors), true);
  const auto normalised = [&](const Tensor& values) {
    const Tensor centred = added(values, scaled(reshaped(node.input(3), aligned), scalar(-1)));
    return added(scaled(centred, gains), reshaped(node.input(2), aligned));
  };
  // As a stored step it is one scale and one shift.
  return tensor.steps != nullptr ? added(scaled(tensor, gains), normalised(scalar(0)))
                                 : normalised(tensor);
}

}  // namespace

std::span<const Operator> statistics_operators() {
  static constexpr Operator kTable[] = {
      {"ReduceSum", Role::affine, 2, read_reduce_sum},
      {"ReduceMean", Role::affine, 2, read_reduce_mean},
      {"ReduceProd", Role::affine, 2, read_reduce_prod},
      {"ReduceMax", Role::joint, 2, read_reduce_extreme<1>},
      {"ReduceMin", Role::joint, 2, read_reduce_extreme<-1>},
      {"GlobalMaxPool", Role::joint, 1, read_global_max_pool},
      {"TopK", Role::joint, 2, read_top_k},
      {"CumSum", Role::affine, 2, read_cumulative_sum},
      {"GlobalAveragePool", Role::affine, 1, read_global_average_pool},
      {"BatchNormalization", Role::affine, 5, read_batch_normalization}};
  return kTable;
}

}  // namespace kinkbound::io
