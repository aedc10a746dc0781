#include "lower/tensor_graph.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/require.hpp"
#include "lower/batch.hpp"
#include "lower/head.hpp"
#include "lower/rewrite/simplify.hpp"
#include "lower/steps/exact.hpp"
#include "lower/steps/merged.hpp"
#include "lower/two_layers.hpp"

namespace kinkbound::io::shaped {
namespace {

constexpr Index kMostNumbersMade = Index{1} << 29;

/// The same shape and order, for a step that treats each entry alone.
Tensor with_value(Tensor x, Steps::Value value) {
  x.value = std::move(value);
  return x;
}

bool is_permutation(const Places& places, Index count) {
  std::vector<bool> seen(count);
  for (const Index place : places) {
    if (place < 0 || seen[place]) {
      return false;
    }
    seen[place] = true;
  }
  return std::ssize(places) == count;
}

bool is_power_of_two(double number) {
  int exponent = 0;
  return std::abs(std::frexp(number, &exponent)) == 0.5;
}

std::unique_ptr<Steps> steps_for(Index inputs, Holding holds) {
  switch (holds) {
    case Holding::between_marks:
      return std::make_unique<MergedSteps>(inputs);
    case Holding::while_exact:
      return std::make_unique<ExactSteps>(inputs);
    case Holding::always:
      return std::make_unique<MultipliedSteps>(inputs);
    case Holding::never:
      break;
  }
  return std::make_unique<Steps>(inputs);
}

}  // namespace

TensorGraph::TensorGraph(Index inputs, Style style)
    : style_(style), steps_(steps_for(inputs, style.holds)) {}

std::string TensorGraph::name(std::string name) {
  builder().name(name);
  return std::exchange(name_, std::move(name));
}

void TensorGraph::begin(bool as_matrices) {
  dynamic_cast<MergedSteps&>(*steps_).as_matrices = as_matrices;
}

Tensor TensorGraph::opened(const Tensor& x) {
  return {x.shape, {}, dynamic_cast<MergedSteps&>(*steps_).opened(settled(x))};
}

Tensor TensorGraph::step_by_step(const std::function<Tensor()>& lower) {
  const auto hold = [&](Holding holds) {
    if (auto* exact = dynamic_cast<ExactSteps*>(steps_.get())) {
      exact->holds_back = holds != Holding::never;
    }
    return std::exchange(style_.holds, holds);
  };
  const Holding before = hold(Holding::never);  // an error ends the reading
  Tensor result = shared(lower());
  hold(before);
  result.rounded = result.is_constant();
  return result;
}

void TensorGraph::assume_rounding() {
  assume("constants that the model works out, such as 1 / x, are rounded to float64");
}

void TensorGraph::spend(Index numbers) {
  spent_ += numbers;
  require(spent_ <= kMostNumbersMade, "reading the model takes over the limit of {} numbers",
          kMostNumbersMade);
}

Steps::Value TensorGraph::settled(const Tensor& x) {
  if (!x.is_constant()) {
    return x.order ? steps_->apply(x.value, LinearOperator::gather(*x.order, x.size()), {})
                   : x.value;
  }
  const Eigen::Map<const Vector> numbers(x.constants().data(), x.size());
  if (style_.is_lazy()) {
    return Steps::Value(HeldSum{x.size(), {}, numbers, x.rounded});
  }
  const LinearOperator nothing = LinearOperator::gather(Places(x.size(), -1), input().size());
  return steps_->apply(GraphBuilder::input(), nothing, numbers);
}

Tensor TensorGraph::select(const Tensor& x, Selection selection) {
  auto [shape, places] = std::move(selection);
  const bool lazy = style_.is_lazy();
  const Index count = x.size();
  spend(lazy ? std::ssize(places) : entry_count(shape));
  if (lazy && std::ssize(places) == count && places == counting(0, count)) {
    return reshaped(x, std::move(shape));
  }
  if (x.is_constant()) {
    // A linear map turns -0 into 0, as adding 0 does. Adding -0 changes nothing.
    const double zero = lazy ? 0.0 : -0.0;
    Matrix numbers(places.size(), 1);
    std::ranges::transform(places, numbers.data(), [&](Index place) {
      return place < 0 ? 0 : x.numbers->data()[place] + zero;
    });
    return Tensor::of(std::move(shape), std::move(numbers), x.rounded);
  }
  for (Index& place : places) {
    place = x.order && place >= 0 ? (*x.order)[place] : place;
  }
  if (style_.holds != Holding::never || style_.keeps_idle_steps || !is_permutation(places, count)) {
    return {
        std::move(shape), {}, steps_->apply(x.value, LinearOperator::gather(places, count), {})};
  }
  const bool moved = !std::ranges::is_sorted(places);
  return {std::move(shape), {}, x.value, moved ? std::make_shared<const Places>(places) : nullptr};
}

Tensor TensorGraph::select(const std::vector<Tensor>& parts, const Selection& selection) {
  std::optional<Tensor> sum;
  Index first = 0;
  for (const Tensor& part : parts) {
    const Index count = part.size();
    Selection own = selection;
    for (Index& place : own.places) {
      place = place >= first && place < first + count ? place - first : -1;
    }
    first += count;
    if (style_.holds != Holding::never ||
        std::ranges::any_of(own.places, [](Index place) { return place >= 0; })) {
      const Tensor picked = select(part, std::move(own));
      sum = sum ? add(*sum, picked) : picked;
    }
  }
  require(std::ranges::all_of(selection.places, [&](Index place) { return place < first; }),
          "it reads past the end of a tensor");
  return sum ? *sum : select(scalar(0), selection);
}

Tensor TensorGraph::transpose(const Tensor& x, const Shape& order) {
  return select(x, transposition(x.shape, order));
}

Tensor TensorGraph::slice(const Tensor& x, size_t axis, Index first, Index end) {
  Places positions = counting(first, end);
  std::ranges::replace_if(
      positions, [&](Index position) { return position >= x.shape[axis]; }, -1);
  return select(x, along(x.shape, axis, positions));
}

Tensor TensorGraph::concatenate(const std::vector<Tensor>& parts, Index axis) {
  require(!parts.empty(), "there is nothing to concatenate");
  const size_t joined = checked_axis(axis, parts[0].rank());
  Index length = 0;
  for (const Tensor& part : parts) {
    Shape expected = parts[0].shape;
    expected[joined] = part.rank() == expected.size() ? part.shape[joined] : 0;
    if (part.shape != expected) {
      refuse("shapes do not match: {} and {}", shape_text(parts[0].shape), shape_text(part.shape));
    }
    length += part.shape[joined];
  }
  // Each part is padded with zeros to the whole length. Their sum becomes one node.
  std::optional<Tensor> sum;
  Index first = 0;
  for (const Tensor& part : parts) {
    const Tensor padded = slice(part, joined, -first, length - first);
    sum = sum ? add(*sum, padded) : padded;
    first += part.shape[joined];
  }
  return *sum;
}

Tensor TensorGraph::widened(const Tensor& x, const Shape& shape) {
  if (x.shape == shape) {
    return x;
  }
  const Shape strides = broadcast_strides(x.shape, shape);
  return style_.is_lazy() && x.size() == element_count(shape) ? reshaped(x, shape)
                                                              : select(x, strided(shape, strides));
}

Vector TensorGraph::aligned(const Tensor& numbers, const Tensor& x) {
  const Tensor wide = widened(numbers, x.shape);
  const std::span<const double> entries = wide.constants();
  Vector result(std::ssize(entries));
  for (Index i = 0; i < result.size(); ++i) {
    result[x.order ? (*x.order)[i] : i] = entries[i];
  }
  return result;
}

Tensor TensorGraph::combined(const Tensor& left, const Tensor& right,
                             const std::function<double(double, double)>& function) {
  const Shape shape = broadcast_shape(left.shape, right.shape);
  spend(entry_count(shape));
  Matrix numbers(entry_count(shape), 1);
  std::ranges::transform(widened(left, shape).constants(), widened(right, shape).constants(),
                         numbers.data(), function);
  return Tensor::of(shape, std::move(numbers), style_.is_lazy());
}

Tensor TensorGraph::map(const Tensor& x, const std::function<double(double)>& function) {
  return combined(x, x, [&](double entry, double /*same*/) { return function(entry); });
}

Tensor TensorGraph::affine(const Tensor& x, const std::optional<Tensor>& factors,
                           const Tensor& shift) {
  const Shape shape = broadcast_shape(x.shape, shift.shape);
  Tensor wide = widened(x, factors ? broadcast_shape(shape, factors->shape) : shape);
  const Vector bias = aligned(shift, wide).unaryExpr([&](double each) {
    return each == -HUGE_VAL ? masked() : each;
  });
  const Vector diagonal = aligned(factors.value_or(scalar(1)), wide);
  const bool scales = (diagonal.array() != 1).any();
  if (!scales && (bias.array() == 0).all()) {
    return wide;
  }
  return with_value(wide, steps_->apply(wide.value,
                                        scales ? LinearOperator::diagonal(diagonal)
                                               : LinearOperator::identity(bias.size()),
                                        bias));
}

Tensor TensorGraph::added_lazily(const Tensor& left, const Tensor& right) {
  const Shape shape = broadcast_shape(left.shape, right.shape);
  const Steps::Value sum =
      steps_->add(settled(widened(left, shape)), settled(widened(right, shape)));
  return sum.held->terms.empty() ? Tensor::of(shape, sum.held->bias, sum.held->rounded)
                                 : Tensor{shape, {}, sum};
}

Tensor TensorGraph::scaled_lazily(const Tensor& x, const Tensor& factors) {
  Tensor wide = widened(x, broadcast_shape(x.shape, factors.shape));
  if (!factors.rounded && (factors.numbers->array() == 1).all()) {
    return wide;
  }
  return apply(wide, {LinearOperator::diagonal(aligned(factors, wide)), factors.rounded},
               wide.shape);
}

Tensor TensorGraph::add(const Tensor& left, const Tensor& right) {
  if (style_.is_lazy()) {
    return added_lazily(left, right);
  }
  if (left.is_constant() && right.is_constant()) {
    return combined(left, right, std::plus());
  }
  if (left.is_constant() || right.is_constant()) {
    return left.is_constant() ? affine(right, {}, left) : affine(left, {}, right);
  }
  const Shape shape = broadcast_shape(left.shape, right.shape);
  const Tensor first = widened(left, shape);
  const Tensor second = widened(right, shape);
  if (first.order && second.order && *first.order == *second.order) {
    return with_value(first, steps_->add(first.value, second.value));
  }
  const Steps::Value earlier = settled(first);
  return {shape, {}, steps_->add(earlier, settled(second))};
}

Tensor TensorGraph::subtract(const Tensor& left, const Tensor& right) {
  return add(left, multiply(right, scalar(-1)));
}

Tensor TensorGraph::multiply(const Tensor& left, const Tensor& right) {
  if (!left.is_constant() && !right.is_constant()) {
    const Shape shape = broadcast_shape(left.shape, right.shape);
    return sum_products(left, broadcast(left.shape, shape).places, right,
                        broadcast(right.shape, shape).places, shape);
  }
  if (style_.is_lazy()) {
    return right.is_constant() ? scaled_lazily(left, right) : scaled_lazily(right, left);
  }
  if (left.is_constant() && right.is_constant()) {
    return combined(left, right, std::multiplies());
  }
  return left.is_constant() ? affine(right, left, scalar(0)) : affine(left, right, scalar(0));
}

Tensor TensorGraph::divide(const Tensor& left, const Tensor& right) {
  if (!right.is_constant()) {
    return multiply(left, activate(right, "reciprocal"));
  }
  if (!std::ranges::all_of(right.constants(), is_power_of_two)) {
    assume_rounding();
  }
  return left.is_constant() ? combined(left, right, std::divides())
                            : multiply(left, combined(scalar(1), right, std::divides()));
}

Tensor TensorGraph::normalise(const Tensor& x, const Tensor& mean, const Tensor& spread,
                              const Tensor& scale, const Tensor& shift) {
  assume_rounding();
  const Tensor factors = combined(scale, spread, std::divides());
  if (style_.is_lazy() && (x.is_constant() || style_.multiplies_out())) {
    return add(multiply(subtract(x, mean), factors), shift);
  }
  const Tensor offsets = combined(shift, combined(factors, mean, std::multiplies()), std::minus());
  if (x.is_constant() || style_.is_lazy()) {
    return add(multiply(x, factors), offsets);
  }
  const auto is_one = [](double factor) { return factor == 1; };
  const bool is_idle = style_.keeps_idle_steps && std::ranges::all_of(factors.constants(), is_one);
  return affine(is_idle ? select(x, broadcast(x.shape, x.shape)) : x, factors, offsets);
}

bool TensorGraph::works_out(const Tensor& x) {
  made_nodes_of_constants_ |= x.is_constant() && !style_.works_out_constants;
  return x.is_constant() && style_.works_out_constants;
}

Tensor TensorGraph::apply(const Tensor& x, const LinearMap& map, Shape shape) {
  if (map.rounded && !style_.is_lazy()) {
    assume_rounding();
  }
  if (!works_out(x)) {
    return {std::move(shape), {}, steps_->apply(settled(x), map, {})};
  }
  require(map.step.cols() == x.size(), "shapes do not match: a step of {} is given {}",
          map.step.cols(), shape_text(x.shape));
  spend(static_cast<Index>(map.step.work()) + map.step.rows());
  bool rounded = x.rounded || map.rounded;
  Matrix numbers = applied(map, x.constants(), rounded);
  return Tensor::of(std::move(shape), std::move(numbers), rounded && style_.is_lazy());
}

Tensor TensorGraph::dense(const Tensor& x, const Tensor& weight) {
  if (weight.rank() != 2 || x.rank() == 0 || x.shape.back() != weight.shape[1]) {
    refuse("shapes do not match: a weight of {} is given {}", shape_text(weight.shape),
           shape_text(x.shape));
  }
  const Index outputs = weight.shape[0];
  const Index inputs = weight.shape[1];
  spend(outputs * inputs);
  const LinearMap matrix = weight.as_matrix(outputs, inputs);
  Shape shape = x.shape;
  shape.back() = outputs;
  const Index rows = entry_count(shape) / outputs;
  if (rows == 1) {
    return apply(x, matrix, shape);
  }
  // One weight for many rows is a convolution whose windows are those rows.
  const Convolution::Axis down{.input = rows, .output = rows};
  const Convolution::Axis across{.input = inputs, .kernel = inputs};
  const LinearOperator windows =
      LinearOperator::convolution({1, outputs, 1, {down, across}}, matrix.step.weight());
  const Tensor columns = apply(x, {windows, weight.rounded}, {outputs, rows});
  return reshaped(transpose(columns, {1, 0}), shape);
}

Tensor TensorGraph::sums(const Tensor& x, const Groups& groups,
                         const std::vector<double>& factors) {
  SparseRows<double> rows;
  rows.reset(x.size());
  for (size_t group = 0; group < groups.members.size(); ++group) {
    for (const Index member : groups.members[group]) {
      rows.add(member, factors[group]);
    }
    rows.end_row();
  }
  const bool rounded = !std::ranges::all_of(factors, is_power_of_two);
  return apply(x, LinearMap(std::move(rows), rounded), groups.shape);
}

double TensorGraph::masked() {
  has_masks_ = true;
  return rewrite::kMasked;
}

GraphModel TensorGraph::finish_whole(const Tensor& output, Index batch) {
  require(!output.is_constant() || style_.is_lazy(),
          "the model's output does not depend on its input");
  if (auto* multiplied = dynamic_cast<MultipliedSteps*>(steps_.get())) {
    std::vector<GraphNode> nodes = multiplied->nodes(settled(output));
    Notes notes;
    keep_one_row(nodes, batch, notes);
    if (steps_->rounded) {
      notes.assume(kMultipliedOut);
    }
    return notes.added_to(GraphModel(Graph(network_of(nodes))));
  }
  const GraphBuilder::Value last = node_of(output);
  if (steps_->rounded) {
    assume_rounding();
  }
  Graph graph = rewrite::simplified(builder().finish(last), notes_);
  if (has_masks_) {
    rewrite::require_no_masked_value(graph);
  }
  if (std::vector<GraphNode> nodes = graph.nodes(); keep_one_row(nodes, batch, notes_)) {
    GraphBuilder row(nodes[0].size());
    graph = row.finish(append_nodes(row, GraphBuilder::input(), nodes));
  }
  return notes_.added_to(GraphModel(std::move(graph)));
}

GraphModel TensorGraph::finish(const Tensor& output, bool may_be_head) {
  const auto last = softmaxes_.find(output.value.node);
  const bool is_softmax = last != softmaxes_.end() && last->second.result.order == output.order;
  GraphModel model = finish_whole(is_softmax ? last->second.logits : output);
  if (is_softmax) {
    model.head.steps = {last->second.step};
  }
  if (may_be_head) {
    split_head(model);
  }
  return model;
}

}  // namespace kinkbound::io::shaped
