// The operations of TensorGraph that are nonlinear in each entry alone.
#include <algorithm>
#include <cmath>

#include "base/require.hpp"
#include "lower/tensor_graph.hpp"

namespace kinkbound::io::shaped {
namespace {

constexpr double kSeluScale = 1.0507009873554804934;
constexpr double kSeluAlpha = 1.6732632423543772848;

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

Tensor TensorGraph::activate(const Tensor& x, std::vector<Activation> activations) {
  if (activations.size() == 1 && x.is_constant()) {
    assume_rounding();
    return map(x, activations[0]);
  }
  if (works_out(x)) {
    assume_rounding();
    size_t place = 0;
    return map(x, [&](double entry) { return activations.at(place++)(entry); });
  }
  if (activations.size() == 1) {
    return {x.shape, {}, steps_->activate(x.value, std::move(activations)), x.order};
  }
  return {x.shape, {}, steps_->activate(settled(x), std::move(activations))};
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

}  // namespace kinkbound::io::shaped
