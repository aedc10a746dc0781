// The operations of TensorGraph that are nonlinear in several entries together.
#include <algorithm>
#include <cmath>

#include "base/require.hpp"
#include "lower/head.hpp"
#include "lower/steps/exact.hpp"
#include "lower/tensor_graph.hpp"

namespace kinkbound::io::shaped {

Tensor TensorGraph::sum_products(const Tensor& left, const Places& lefts, const Tensor& right,
                                 const Places& rights, Shape shape) {
  spend(3 * std::ssize(lefts));
  const Index outputs = entry_count(shape);
  require(!lefts.empty(), "it acts on a tensor with no elements");
  const auto held = [](const Tensor& x, Index place) {
    return x.order ? (*x.order)[place] : place;
  };
  std::vector<GraphBuilder::Product> products(lefts.size());
  for (Index k = 0; k < std::ssize(products); ++k) {
    products[k] = {k / (std::ssize(lefts) / outputs), held(left, lefts[k]), held(right, rights[k])};
  }
  const GraphBuilder::Value first = steps_->built(left.value);
  const GraphBuilder::Value second = steps_->built(right.value);
  return {
      std::move(shape), {}, builder().sum_products(first, second, outputs, std::move(products))};
}

Tensor TensorGraph::extreme(const Tensor& left, const Tensor& right, bool largest) {
  if (left.is_constant() || right.is_constant()) {
    const Tensor& x = left.is_constant() ? right : left;
    const Tensor& limit = left.is_constant() ? left : right;
    return largest ? clip(x, limit, scalar(INFINITY)) : clip(x, scalar(-INFINITY), limit);
  }
  auto* exact = dynamic_cast<ExactSteps*>(steps_.get());
  if (exact == nullptr) {
    const Tensor excess = activate(subtract(left, right), "relu");
    return largest ? add(right, excess) : subtract(left, excess);
  }
  const Shape shape = broadcast_shape(left.shape, right.shape);
  const auto [first, second, excess] =
      exact->compared(widened(left, shape).value, widened(right, shape).value);
  return largest ? add({shape, {}, second}, {shape, {}, excess})
                 : subtract({shape, {}, first}, {shape, {}, excess});
}

Tensor TensorGraph::maxima(const Tensor& x, Groups groups) {
  if (!works_out(x)) {
    const GraphBuilder::Value largest =
        group_maxima(builder(), node_of(x), std::move(groups.members));
    return {std::move(groups.shape), {}, largest};
  }
  require(!x.numbers->hasNaN(), "a constant is NaN");
  Matrix numbers(groups.members.size(), 1);
  const auto entry = [&](Index place) { return x.numbers->data()[place]; };
  std::ranges::transform(groups.members, numbers.data(), [&](const Places& members) {
    require(!members.empty(), "it takes the maximum of no values");
    return entry(std::ranges::max(members, {}, entry));
  });
  return Tensor::of(std::move(groups.shape), std::move(numbers), x.rounded);
}

Tensor TensorGraph::sorted(const Tensor& x, const Groups& groups) {
  return {x.shape, {}, sorted_groups(builder(), node_of(x), groups.members)};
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
  const Tensor grouped = select(x, std::move(runs));
  if (grouped.is_constant()) {
    assume_rounding();
    Matrix numbers = *grouped.numbers;
    rule.value(grouped.constants(), {numbers.data(), numbers.data() + numbers.size()});
    return select(Tensor::of(grouped.shape, std::move(numbers), style_.is_lazy()), std::move(back));
  }
  return select({grouped.shape, {}, builder().follow(node_of(grouped), std::move(rule))},
                std::move(back));
}

Tensor TensorGraph::softmax(const Tensor& x, const Shape& axes, bool logarithm) {
  if (x.rank() == 0) {
    return scalar(logarithm ? 0 : 1);
  }
  const Groups groups = across_axes(x.shape, axes);
  const Index size = std::ssize(groups.members[0]);
  Tensor result = logarithm ? subtract(x, coupled(x, groups, {LogSumExp{size}}))
                            : coupled(x, groups, {Softmax{size}});
  if (!result.is_constant() && style_.holds == Holding::never) {
    const std::string step = softmax_step(logarithm ? "log_softmax" : "softmax", x.shape, axes);
    softmaxes_[result.value.node] = {x, result, step};
  }
  return result;
}

Tensor TensorGraph::pooled_maxima(const Tensor& x, const std::vector<AxisWindows>& axes,
                                  Shape shape) {
  const Index planes = element_count(std::span(x.shape).first(x.rank() - axes.size()));
  if (works_out(x)) {
    Groups windows{std::move(shape), {}};
    const LinearOperator means = average_pool(planes, axes);
    for (Index row = 0; row < means.rows(); ++row) {
      Places& members = windows.members.emplace_back();
      means.for_each_in_row(row, [&](Index column, double) { members.push_back(column); });
    }
    return maxima(x, std::move(windows));
  }
  return {std::move(shape), {}, max_pool(builder(), node_of(x), planes, axes)};
}

}  // namespace kinkbound::io::shaped
