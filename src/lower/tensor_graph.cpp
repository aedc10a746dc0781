#include "lower/tensor_graph.hpp"

#include <algorithm>
#include <cmath>

#include "base/require.hpp"
#include "lower/head.hpp"
#include "lower/rewrite/simplify.hpp"
#include "lower/windows.hpp"

namespace kinkbound::io::shaped {
namespace {

using Value = GraphBuilder::Value;

constexpr Index kMostNumbersMade = Index{1} << 29;
constexpr double kSeluScale = 1.0507009873554804934;
constexpr double kSeluAlpha = 1.6732632423543772848;

/// The same shape and order, for a step that treats each entry alone.
Tensor with_value(Tensor x, Value value) {
  x.value = value;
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

Activation clip_between(double low, double high) {
  require(low <= high && low < INFINITY && high > -INFINITY,
          "the limits {} and {} leave no interval", low, high);
  if (low == high) {
    return Activation::piecewise_linear({}, {0}, low);
  }
  if (std::isinf(low)) {
    return std::isinf(high) ? Activation::named("identity")
                            : Activation::piecewise_linear({high}, {1, 0}, high);
  }
  return std::isinf(high) ? Activation::piecewise_linear({low}, {0, 1}, low)
                          : Activation::piecewise_linear({low, high}, {0, 1, 0}, low);
}

}  // namespace

const std::vector<double>& Tensor::constants() const {
  require(is_constant(), "a weight or a limit depends on the input");
  return *numbers;
}

Tensor constant(Shape shape, std::vector<double> numbers) {
  require(entry_count(shape) == std::ssize(numbers), "{} numbers do not fill the shape {}",
          numbers.size(), shape_text(shape));
  return {std::move(shape), std::make_shared<const std::vector<double>>(std::move(numbers))};
}

Tensor scalar(double number) { return constant({}, {number}); }

Tensor reshaped(Tensor x, Shape shape) {
  const Index count = entry_count(x.shape);
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = std::max<Index>(count / entry_count(shape), 1);
  }
  if (entry_count(shape) != count) {
    refuse("shapes do not match: {} cannot become {}", shape_text(x.shape), shape_text(shape));
  }
  x.shape = std::move(shape);
  return x;
}

void TensorGraph::assume_rounding() {
  assume("constants that the model works out, such as 1 / x, are rounded to float64");
}

void TensorGraph::spend(Index numbers) {
  spent_ += numbers;
  require(spent_ <= kMostNumbersMade, "reading the model takes over the limit of {} numbers",
          kMostNumbersMade);
}

Value TensorGraph::settled(const Tensor& x) {
  if (x.is_constant()) {
    const Places nothing(x.numbers->size(), -1);
    return steps_.apply(GraphBuilder::input(), LinearOperator::gather(nothing, input().shape[0]),
                        Eigen::Map<const Vector>(x.numbers->data(), std::ssize(nothing)));
  }
  return x.order ? steps_.apply(x.value, LinearOperator::gather(*x.order, std::ssize(*x.order)))
                 : x.value;
}

Tensor TensorGraph::select(const Tensor& x, Selection selection) {
  auto [shape, places] = std::move(selection);
  spend(std::ssize(places));
  if (x.is_constant()) {
    std::vector<double> numbers(places.size());
    std::ranges::transform(places, numbers.begin(),
                           [&](Index place) { return place < 0 ? 0 : (*x.numbers)[place]; });
    return constant(std::move(shape), std::move(numbers));
  }
  for (Index& place : places) {
    place = x.order && place >= 0 ? (*x.order)[place] : place;
  }
  const Index count = steps_.size(x.value);
  if (style_.merges || style_.keeps_idle_steps || !is_permutation(places, count)) {
    return {std::move(shape), {}, steps_.apply(x.value, LinearOperator::gather(places, count))};
  }
  const bool moved = !std::ranges::is_sorted(places);
  return {std::move(shape), {}, x.value, moved ? std::make_shared<const Places>(places) : nullptr};
}

Tensor TensorGraph::select(const std::vector<Tensor>& parts, const Selection& selection) {
  std::optional<Tensor> sum;
  Index first = 0;
  for (const Tensor& part : parts) {
    const Index count = entry_count(part.shape);
    Selection own = selection;
    for (Index& place : own.places) {
      place = place >= first && place < first + count ? place - first : -1;
    }
    first += count;
    if (style_.merges || std::ranges::max(own.places) >= 0) {
      const Tensor picked = select(part, std::move(own));
      sum = sum ? add(*sum, picked) : picked;
    }
  }
  require(std::ranges::max(selection.places) < first, "it reads past the end of a tensor");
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
  return x.shape == shape ? x : select(x, broadcast(x.shape, shape));
}

Vector TensorGraph::aligned(const Tensor& numbers, const Tensor& x) {
  const Tensor wide = widened(numbers, x.shape);
  const std::vector<double>& entries = wide.constants();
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
  std::vector<double> numbers(entry_count(shape));
  std::ranges::transform(widened(left, shape).constants(), widened(right, shape).constants(),
                         numbers.begin(), function);
  return constant(shape, std::move(numbers));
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
  return with_value(wide, steps_.apply(wide.value,
                                       scales ? LinearOperator::diagonal(diagonal)
                                              : LinearOperator::identity(bias.size()),
                                       bias));
}

Tensor TensorGraph::add(const Tensor& left, const Tensor& right) {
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
    return with_value(first, steps_.add(first.value, second.value));
  }
  const Value earlier = settled(first);
  return {shape, {}, steps_.add(earlier, settled(second))};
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
  if (left.is_constant() && right.is_constant()) {
    return combined(left, right, std::multiplies());
  }
  return left.is_constant() ? affine(right, left, scalar(0)) : affine(left, right, scalar(0));
}

Tensor TensorGraph::sum_products(const Tensor& left, const Places& lefts, const Tensor& right,
                                 const Places& rights, Shape shape) {
  spend(3 * std::ssize(lefts));
  const Index outputs = entry_count(shape);
  const auto held = [](const Tensor& x, Index place) {
    return x.order ? (*x.order)[place] : place;
  };
  std::vector<GraphBuilder::Product> products(lefts.size());
  for (Index k = 0; k < std::ssize(products); ++k) {
    products[k] = {k / (std::ssize(lefts) / outputs), held(left, lefts[k]), held(right, rights[k])};
  }
  const Value first = steps_.built(left.value);
  const Value second = steps_.built(right.value);
  return {
      std::move(shape), {}, builder().sum_products(first, second, outputs, std::move(products))};
}

Tensor TensorGraph::divide(const Tensor& left, const Tensor& right) {
  if (!right.is_constant()) {
    return multiply(left, activate(right, "reciprocal"));
  }
  if (!std::ranges::all_of(*right.numbers, is_power_of_two)) {
    assume_rounding();
  }
  return left.is_constant() ? combined(left, right, std::divides())
                            : multiply(left, combined(scalar(1), right, std::divides()));
}

Tensor TensorGraph::maximum(const Tensor& left, const Tensor& right) {
  if (left.is_constant() || right.is_constant()) {
    return left.is_constant() ? clip(right, left, scalar(INFINITY))
                              : clip(left, right, scalar(INFINITY));
  }
  return add(right, activate(subtract(left, right), "relu"));
}

Tensor TensorGraph::minimum(const Tensor& left, const Tensor& right) {
  if (left.is_constant() || right.is_constant()) {
    return left.is_constant() ? clip(right, scalar(-INFINITY), left)
                              : clip(left, scalar(-INFINITY), right);
  }
  return subtract(left, activate(subtract(left, right), "relu"));
}

Tensor TensorGraph::normalise(const Tensor& x, const Tensor& mean, const Tensor& spread,
                              const Tensor& scale, const Tensor& shift) {
  assume_rounding();
  const Tensor factors = combined(scale, spread, std::divides());
  const Tensor offsets = combined(shift, combined(factors, mean, std::multiplies()), std::minus());
  if (x.is_constant()) {
    return add(multiply(x, factors), offsets);
  }
  const auto is_one = [](double factor) { return factor == 1; };
  const bool is_idle = style_.keeps_idle_steps && std::ranges::all_of(*factors.numbers, is_one);
  return affine(is_idle ? select(x, broadcast(x.shape, x.shape)) : x, factors, offsets);
}

bool TensorGraph::folds(const Tensor& x) {
  left_constants_unfolded_ |= x.is_constant() && !style_.folds_constants;
  return x.is_constant() && style_.folds_constants;
}

Tensor TensorGraph::apply(const Tensor& x, const LinearOperator& step, Shape shape) {
  if (!folds(x)) {
    return {std::move(shape), {}, steps_.apply(settled(x), step)};
  }
  require(step.cols() == entry_count(x.shape), "shapes do not match: a step of {} is given {}",
          step.cols(), shape_text(x.shape));
  spend(step.rows() * std::max<Index>(step.longest_row(), 1));
  // Term by term, so that each processor gets the same bits.
  std::vector<double> numbers(step.rows());
  for (Index row = 0; row < step.rows(); ++row) {
    step.for_each_in_row(
        row, [&](Index column, double value) { numbers[row] += value * (*x.numbers)[column]; });
  }
  return constant(std::move(shape), std::move(numbers));
}

Tensor TensorGraph::dense(const Tensor& x, const Tensor& weight) {
  if (weight.rank() != 2 || x.rank() == 0 || x.shape.back() != weight.shape[1]) {
    refuse("shapes do not match: a weight of {} is given {}", shape_text(weight.shape),
           shape_text(x.shape));
  }
  const Index outputs = weight.shape[0];
  const Index inputs = weight.shape[1];
  spend(outputs * inputs);
  Matrix matrix = Eigen::Map<const Matrix>(weight.constants().data(), outputs, inputs);
  Shape shape = x.shape;
  shape.back() = outputs;
  const Index rows = entry_count(shape) / outputs;
  if (rows == 1) {
    return apply(x, LinearOperator::dense(std::move(matrix)), shape);
  }
  // One weight for many rows is a convolution whose windows are those rows.
  const Convolution::Axis down{.input = rows, .output = rows};
  const Convolution::Axis across{.input = inputs, .kernel = inputs};
  const Tensor columns =
      apply(x, LinearOperator::convolution({1, outputs, 1, {down, across}}, std::move(matrix)),
            {outputs, rows});
  return reshaped(transpose(columns, {1, 0}), shape);
}

Tensor TensorGraph::sums(const Tensor& x, const Groups& groups,
                         const std::vector<double>& factors) {
  SparseRows<double> rows;
  rows.reset(entry_count(x.shape));
  for (size_t group = 0; group < groups.members.size(); ++group) {
    for (const Index member : groups.members[group]) {
      rows.add(member, factors[group]);
    }
    rows.end_row();
  }
  if (!std::ranges::all_of(factors, is_power_of_two)) {
    assume_rounding();
  }
  return apply(x, LinearOperator::sparse(std::move(rows)), groups.shape);
}

Tensor TensorGraph::maxima(const Tensor& x, Groups groups) {
  if (!folds(x)) {
    const Value largest = group_maxima(steps_.builder, built(x).value, std::move(groups.members));
    return {std::move(groups.shape), {}, largest};
  }
  std::vector<double> numbers;
  for (const Places& members : groups.members) {
    const auto entry = [&](Index place) { return (*x.numbers)[place]; };
    numbers.push_back(entry(std::ranges::max(members, {}, entry)));
  }
  return constant(std::move(groups.shape), std::move(numbers));
}

Tensor TensorGraph::sorted(const Tensor& x, const Groups& groups) {
  return {x.shape, {}, sorted_groups(steps_.builder, built(x).value, groups.members)};
}

Tensor TensorGraph::coupled(const Tensor& x, const Groups& groups, Coupling rule) {
  Selection runs{{entry_count(x.shape)}, {}};
  Selection back{x.shape, Places(runs.shape[0])};
  for (const Places& members : groups.members) {
    for (const Index member : members) {
      back.places[member] = std::ssize(runs.places);
      runs.places.push_back(member);
    }
  }
  if (std::holds_alternative<Length>(rule.rule) || std::holds_alternative<LogSumExp>(rule.rule)) {
    back = {groups.shape, counting(0, std::ssize(groups.members))};
  }
  Tensor grouped = select(x, std::move(runs));
  if (grouped.is_constant()) {
    assume_rounding();
    std::vector<double> numbers = grouped.constants();
    rule.value(grouped.constants(), numbers);
    return select(constant(grouped.shape, std::move(numbers)), std::move(back));
  }
  grouped = built(grouped);
  grouped.value = builder().follow(grouped.value, std::move(rule));
  return select(grouped, std::move(back));
}

Tensor TensorGraph::softmax(const Tensor& x, const Shape& axes, bool logarithm) {
  if (x.rank() == 0) {
    return scalar(logarithm ? 0 : 1);
  }
  const Groups groups = across_axes(x.shape, axes);
  const Index size = std::ssize(groups.members[0]);
  Tensor result = logarithm ? subtract(x, coupled(x, groups, {LogSumExp{size}}))
                            : coupled(x, groups, {Softmax{size}});
  if (!result.is_constant() && !style_.merges) {
    const std::string step = softmax_step(logarithm ? "log_softmax" : "softmax", x.shape, axes);
    softmaxes_[result.value.node] = {x, result, step};
  }
  return result;
}

Tensor TensorGraph::pooled_maxima(const Tensor& x, const std::vector<AxisWindows>& axes,
                                  Shape shape) {
  const Index planes = element_count(std::span(x.shape).first(x.rank() - axes.size()));
  if (folds(x)) {
    Groups windows{std::move(shape), {}};
    const LinearOperator means = average_pool(planes, axes);
    for (Index row = 0; row < means.rows(); ++row) {
      Places& members = windows.members.emplace_back();
      means.for_each_in_row(row, [&](Index column, double) { members.push_back(column); });
    }
    return maxima(x, std::move(windows));
  }
  return {std::move(shape), {}, max_pool(steps_.builder, built(x).value, planes, axes)};
}

Tensor TensorGraph::activate(const Tensor& x, std::vector<Activation> activations) {
  if (activations.size() == 1 && x.is_constant()) {
    assume_rounding();
    return map(x, activations[0]);
  }
  if (folds(x)) {
    assume_rounding();
    size_t place = 0;
    return map(x, [&](double entry) { return activations.at(place++)(entry); });
  }
  if (activations.size() == 1) {
    return with_value(x, steps_.activate(x.value, std::move(activations)));
  }
  return {x.shape, {}, steps_.activate(settled(x), std::move(activations))};
}

Tensor TensorGraph::activate(const Tensor& x, const std::string& name) {
  if (name == "identity") {
    return x;
  }
  if (name == "softmax" || name == "log_softmax") {
    return softmax(x, {-1}, name == "log_softmax");
  }
  if (name == "selu") {
    return multiply(activate(x, std::vector{Activation::elu(kSeluAlpha)}), scalar(kSeluScale));
  }
  if (name == "log1p") {
    return activate(add(x, scalar(1)), std::vector{Activation::named("log")});
  }
  if (name == "expm1") {
    return add(activate(x, std::vector{Activation::named("exp")}), scalar(-1));
  }
  if (name == "hardswish") {
    return multiply(x, activate(x, std::vector{Activation::named("hardsigmoid")}));
  }
  if (name == "mish") {
    const Tensor smooth = activate(x, std::vector{Activation::named("softplus")});
    return multiply(x, activate(smooth, std::vector{Activation::named("tanh")}));
  }
  if (name == "log_sigmoid") {
    const std::vector softplus{Activation::named("softplus")};
    return multiply(activate(multiply(x, scalar(-1)), softplus), scalar(-1));
  }
  return activate(x, std::vector{Activation::named(name)});
}

Tensor TensorGraph::leaky_relu(const Tensor& x, const Tensor& negative_slopes) {
  const Tensor slopes =
      negative_slopes.constants().size() == 1 ? negative_slopes : widened(negative_slopes, x.shape);
  std::vector<Activation> units;
  std::ranges::transform(slopes.constants(), std::back_inserter(units), Activation::leaky_relu);
  return activate(x, std::move(units));
}

Tensor TensorGraph::clip(const Tensor& x, const Tensor& low, const Tensor& high) {
  const Shape shape = broadcast_shape(x.shape, broadcast_shape(low.shape, high.shape));
  const bool same = low.constants().size() == 1 && high.constants().size() == 1;
  const Tensor lows = same ? low : widened(low, shape);
  const Tensor highs = same ? high : widened(high, shape);
  std::vector<Activation> units;
  std::ranges::transform(lows.constants(), highs.constants(), std::back_inserter(units),
                         clip_between);
  return activate(widened(x, shape), std::move(units));
}

double TensorGraph::masked() {
  has_masks_ = true;
  return rewrite::kMasked;
}

GraphModel TensorGraph::finish_whole(const Tensor& output) {
  require(!output.is_constant(), "the model's output does not depend on its input");
  if (steps_.rounded) {
    assume_rounding();
  }
  Graph graph = rewrite::simplified(steps_.builder.finish(built(output).value), notes_);
  if (has_masks_) {
    rewrite::require_no_masked_value(graph);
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
