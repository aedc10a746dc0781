// The value of an edge in a graph, as a function of the graph's input. A file is read in one of
// two ways. Folding multiplies out all linear steps, and gives a two-layer Network. Otherwise
// the steps are kept as stored: see steps.hpp.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "formats/onnx/linear_map.hpp"
#include "lower/elements.hpp"

namespace kinkbound::io {

/// A vector of variables. When folding: the input, or from 0 up a group of hidden units. Otherwise:
/// a node of the GraphBuilder.
using Source = Index;
constexpr Source kInput = -1;

struct Curve;
class StoredSteps;

/// In row-major order, offset + the sum of terms[source] * source.
struct Tensor {
  Shape shape;
  Element element = Element::f64;
  /// One column. Dense in a constant.
  LinearMap offset;
  std::map<Source, LinearMap> terms;
  /// The operators of an output head that the graph has applied, and this value leaves out.
  std::vector<std::string> head;
  /// If set, the value is this curve's, and `offset` and `terms` are those of its base. Only
  /// elementwise operators meet such a tensor: see curve.hpp.
  std::shared_ptr<const Curve> curve = nullptr;
  /// Null when folding, and in a constant.
  StoredSteps* steps = nullptr;
  /// Whether an activation lies between the input and this value.
  bool follows_units = false;

  static Tensor constant(Shape shape, Element element, Matrix values, bool rounded = false);
  static Tensor variables(Shape shape, Element element, Source source);

  [[nodiscard]] Index size() const { return offset.rows(); }
  [[nodiscard]] Index rank() const { return std::ssize(shape); }
  [[nodiscard]] bool is_constant() const { return terms.empty(); }
  [[nodiscard]] bool rounded() const;
  /// Constants only.
  [[nodiscard]] std::span<const double> values() const { return offset.entries(); }
};

/// Every linear operator comes down to this: `map` times the flattened tensor.
Tensor mapped(const LinearMap& map, const Tensor& tensor, Shape shape,
              LargeProducts* products = nullptr);

Tensor reshaped(Tensor tensor, Shape shape);

/// The distance between neighbours along each axis, in row-major order.
Shape strides_of(const Shape& shape);
/// For each position p of `shape`, in row-major order, first + the sum of p[axis] * strides[axis].
std::vector<Index> strided_indices(const Shape& shape, const Shape& strides, Index first = 0);
/// The tensor's elements at `strided_indices`. Slices, transposes and broadcasts are all this.
Tensor strided(const Tensor& tensor, const Shape& shape, const Shape& strides, Index first = 0);

Tensor permuted(const Tensor& tensor, const Shape& axes);

/// NumPy's rules.
Shape broadcast_shape(const Shape& left, const Shape& right);
Shape broadcast_strides(const Shape& from, const Shape& to);
Tensor broadcast(const Tensor& tensor, const Shape& shape);

/// These broadcast. `factors` is a constant.
Tensor added(const Tensor& left, const Tensor& right);
Tensor scaled(const Tensor& tensor, const Tensor& factors);
Tensor scalar(double value);

}  // namespace kinkbound::io
