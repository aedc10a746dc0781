#include <algorithm>
#include <cmath>

#include "io/file.hpp"
#include "io/shaped/windows.hpp"
#include "io/torchscript/operators.hpp"

namespace kinkbound::io::script {
namespace {

using shaped::reshaped;
using shaped::scalar;
using shaped::Tensor;
using shaped::TensorGraph;

constexpr double kLeastSoftplusThreshold = 20;

Tensor operand(Arguments& arguments, size_t place, std::string_view keyword = "") {
  return arguments.take(place, keyword).tensor();
}

double setting(Arguments& arguments, size_t place, std::string_view keyword, double absent) {
  return arguments.take(place, keyword, absent).number();
}

bool is_whole(const Value& value) {
  return value.as<Index>() != nullptr || (value.variable() != nullptr && value.variable()->whole);
}

/// The sum or product of two integers is an integer.
Value of_two(TensorGraph& graph, Arguments& arguments, Tensor result) {
  const bool whole = is_whole(arguments.take(0)) && is_whole(arguments.take(1, "other"));
  if (result.is_constant() && !whole) {
    graph.assume_rounding();
  }
  return fresh(std::move(result), whole);
}

Value with_origin(Value value, const char* origin, const Tensor& argument) {
  value.variable()->origin = origin;
  value.variable()->argument = argument;
  return value;
}

/// Whether `value` is `origin` of x.
bool comes_from(const Value& value, std::string_view origin, const Tensor& x) {
  const Variable* held = value.variable();
  return held != nullptr && held->origin == origin && !x.is_constant() &&
         !held->argument.is_constant() && held->argument.value.node == x.value.node &&
         held->argument.order == x.order && held->argument.shape == x.shape;
}

Tensor scaled_by_alpha(TensorGraph& graph, Arguments& arguments, size_t place) {
  return graph.multiply(operand(arguments, place), scalar(setting(arguments, 2, "alpha", 1)));
}

Value add(TensorGraph& graph, Arguments& arguments) {
  const Tensor right = scaled_by_alpha(graph, arguments, 1);
  Value sum = of_two(graph, arguments, graph.add(operand(arguments, 0), right));
  const Variable* left = arguments.take(0).variable();
  const bool one = right.is_constant() && right.rank() == 0 && right.constants()[0] == 1;
  return left != nullptr && left->origin == "abs" && one
             ? with_origin(sum, "abs + 1", left->argument)
             : sum;
}

Value multiply(TensorGraph& graph, Arguments& arguments) {
  const Tensor left = operand(arguments, 0);
  const Tensor right = operand(arguments, 1);
  if (comes_from(arguments.take(1), "sigmoid", left)) {
    return fresh(graph.activate(left, "silu"));
  }
  if (comes_from(arguments.take(0), "sigmoid", right)) {
    return fresh(graph.activate(right, "silu"));
  }
  return of_two(graph, arguments, graph.multiply(left, right));
}

Value divide(TensorGraph& graph, Arguments& arguments) {
  const Tensor left = operand(arguments, 0);
  const Tensor right = operand(arguments, 1);
  require(arguments.take(2, "rounding_mode").is_none(), "it rounds");
  // Before PyTorch 1.6 that rounded down.
  require(!is_whole(arguments.take(0)) || !is_whole(arguments.take(1)), "it divides integers");
  return fresh(comes_from(arguments.take(1), "abs + 1", left) ? graph.activate(left, "softsign")
                                                              : graph.divide(left, right));
}

template <double (*Function)(double)>
Value of_constant(TensorGraph& graph, Arguments& arguments) {
  require(operand(arguments, 0).is_constant(), "it is neither affine nor a known activation");
  graph.assume_rounding();
  return fresh(graph.map(operand(arguments, 0), Function));
}
double root(double x) { return std::sqrt(x); }
double inverse_root(double x) { return 1 / std::sqrt(x); }
double inverse(double x) { return 1 / x; }
double exponential(double x) { return std::exp(x); }

/// x times a matrix or a vector that is stored as inputs x outputs.
Tensor times_right(TensorGraph& graph, const Tensor& x, const Tensor& factor) {
  require(factor.is_constant(), "its right factor depends on the input");
  if (factor.rank() != 1) {
    return graph.dense(x, graph.transpose(factor, {1, 0}));
  }
  const Tensor column = graph.dense(x, reshaped(factor, {1, -1}));
  return reshaped(column, {column.shape.begin(), column.shape.end() - 1});
}

Value matmul(TensorGraph& graph, Arguments& arguments) {
  const Tensor left = operand(arguments, 0);
  const Tensor right = operand(arguments, 1);
  if (!left.is_constant() || right.is_constant()) {
    return fresh(times_right(graph, left, right));
  }
  if (right.rank() == 1) {
    return fresh(graph.dense(right, left));
  }
  return fresh(graph.transpose(graph.dense(graph.transpose(right, {1, 0}), left), {1, 0}));
}

Value linear(TensorGraph& graph, Arguments& arguments) {
  const Tensor product = graph.dense(operand(arguments, 0), operand(arguments, 1));
  const Value bias = arguments.take(2, "bias");
  return fresh(bias.is_none() ? product : graph.add(product, bias.tensor()));
}

Value addmm(TensorGraph& graph, Arguments& arguments) {
  const Tensor product = times_right(graph, operand(arguments, 1), operand(arguments, 2));
  const Tensor beta = scalar(setting(arguments, 3, "beta", 1));
  const Tensor alpha = scalar(setting(arguments, 4, "alpha", 1));
  return fresh(
      graph.add(graph.multiply(product, alpha), graph.multiply(operand(arguments, 0), beta)));
}

/// One number for each channel, in the shape that meets x.
Tensor per_channel(const Value& numbers, const Tensor& x, double absent) {
  if (numbers.is_none()) {
    return scalar(absent);
  }
  Shape shape(std::max<size_t>(x.rank(), 2) - 1, 1);
  shape[0] = -1;
  return reshaped(numbers.tensor(), shape);
}

Value batch_norm(TensorGraph& graph, Arguments& arguments) {
  const Tensor x = operand(arguments, 0);
  require(arguments.take(5).integer() == 0 && !arguments.take(3).is_none() &&
              !arguments.take(4).is_none(),
          "it normalises by statistics of its batch: call eval() before tracing");
  const double epsilon = arguments.take(7).number();
  arguments.ignore_rest();
  const auto channels = [&](size_t place, double absent) {
    return per_channel(arguments.take(place), x, absent);
  };
  const Tensor spread =
      graph.map(channels(4, 1), [&](double variance) { return std::sqrt(variance + epsilon); });
  return fresh(graph.normalise(x, channels(3, 0), spread, channels(1, 1), channels(2, 0)));
}

Value dropout(TensorGraph& /*graph*/, Arguments& arguments) {
  const bool drops = arguments.take(1).number() != 0;
  require(arguments.take(2, "train").integer() == 0 || !drops,
          "it is random: call eval() before tracing");
  return arguments.take(0);
}

Value named(TensorGraph& graph, Arguments& arguments, const char* name) {
  const Tensor x = operand(arguments, 0);
  return with_origin(fresh(graph.activate(x, name)), name, x);
}

Value elu(TensorGraph& graph, const Tensor& x, double alpha, double scale, double input_scale) {
  require(input_scale > 0, "it grows exponentially");
  const Tensor inner = graph.multiply(x, scalar(input_scale));
  const Tensor bent = graph.activate(inner, std::vector{Activation::elu(alpha * input_scale)});
  return fresh(graph.divide(graph.multiply(bent, scalar(scale)), scalar(input_scale)));
}

Value softplus(TensorGraph& graph, Arguments& arguments) {
  const Tensor beta = scalar(setting(arguments, 1, "beta", 1));
  require(setting(arguments, 2, "threshold", 20) >= kLeastSoftplusThreshold,
          "it jumps at its threshold: use the default of 20");
  graph.assume("Softplus is smooth throughout, without PyTorch's switch to x above its threshold");
  return fresh(
      graph.divide(graph.activate(graph.multiply(operand(arguments, 0), beta), "softplus"), beta));
}

Value gelu(TensorGraph& graph, Arguments& arguments) {
  const Value form = arguments.take(1, "approximate", std::string("none"));
  const std::string name = form.as<std::string>() != nullptr ? *form.as<std::string>() : "";
  require(name == "none" || name == "tanh", "its approximation {} is not known", in_quotes(name));
  return named(graph, arguments, name == "none" ? "gelu" : "gelu_tanh");
}

Value clipped(TensorGraph& graph, const Tensor& x, const Value& low, const Value& high) {
  return fresh(graph.clip(x, low.is_none() ? scalar(-INFINITY) : low.tensor(),
                          high.is_none() ? scalar(INFINITY) : high.tensor()));
}

Value clamp(TensorGraph& graph, Arguments& arguments) {
  return clipped(graph, operand(arguments, 0), arguments.take(1, "min"), arguments.take(2, "max"));
}

Value softmax(TensorGraph& graph, Arguments& arguments, const char* name) {
  arguments.ignore_rest();
  return fresh(graph.activate(operand(arguments, 0), name));
}

/// A batch of one would hide a step that mixes its rows, so no axis of one entry is reduced.
template <typename Reduce>
Tensor reduced(Arguments& arguments, const Reduce& reduce) {
  const Tensor x = operand(arguments, 0);
  const Value given = arguments.take(1, "dim");
  Shape axes = given.is_none() ? Shape() : given.integers();
  if (axes.empty()) {
    axes = shaped::counting(0, std::ssize(x.shape));
  }
  const shaped::Groups groups = shaped::across_axes(x.shape, axes);
  Shape kept;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    const bool goes = std::ranges::any_of(
        axes, [&](Index each) { return shaped::checked_axis(each, x.rank()) == axis; });
    require(!goes || x.shape[axis] > 1 || (axis > 1 && x.shape[0] == 1),
            "it works along the batch");
    if (!goes) {
      kept.push_back(x.shape[axis]);
    }
  }
  const bool keep = arguments.take(2, "keepdim", Index{0}).integer() != 0;
  return reshaped(reduce(x, groups), keep ? groups.shape : kept);
}

Tensor largest(TensorGraph& graph, Arguments& arguments, double sign) {
  return reduced(arguments, [&](const Tensor& x, const shaped::Groups& groups) {
    return graph.multiply(graph.maxima(graph.multiply(x, scalar(sign)), groups), scalar(sign));
  });
}

/// torch.max and torch.min take a second tensor, or an axis. Then the places are left as None.
Value extreme(TensorGraph& graph, Arguments& arguments, double sign) {
  if (arguments.positional.size() < 2 || arguments.positional[1].variable() == nullptr) {
    const bool whole = arguments.positional.size() < 2 && arguments.keywords.empty();
    const Value values = fresh(largest(graph, arguments, sign));
    return whole ? values : list_of({values, {}});
  }
  return fresh(sign > 0 ? graph.maximum(operand(arguments, 0), operand(arguments, 1))
                        : graph.minimum(operand(arguments, 0), operand(arguments, 1)));
}

}  // namespace

const Operators& tensor_operators() {
  using Graph = TensorGraph;
  static const Operators operators{
      {"add", add},
      {"sub",
       [](Graph& g, Arguments& a) {
         return of_two(g, a, g.subtract(operand(a, 0), scaled_by_alpha(g, a, 1)));
       }},
      {"rsub",
       [](Graph& g, Arguments& a) {
         return of_two(g, a, g.subtract(operand(a, 1), scaled_by_alpha(g, a, 0)));
       }},
      {"neg",
       [](Graph& g, Arguments& a) {
         return fresh(g.multiply(operand(a, 0), scalar(-1)), is_whole(a.take(0)));
       }},
      {"mul", multiply},
      {"div", divide},
      {"true_divide", divide},
      {"sqrt", of_constant<root>},
      {"rsqrt", of_constant<inverse_root>},
      {"reciprocal", of_constant<inverse>},
      {"exp", of_constant<exponential>},
      {"linear", linear},
      {"addmm", addmm},
      {"matmul", matmul},
      {"mm", matmul},
      {"mv", matmul},
      {"batch_norm", batch_norm},
      {"dropout", dropout},
      {"feature_dropout", dropout},
      {"alpha_dropout", dropout},
      {"relu", [](Graph& g, Arguments& a) { return named(g, a, "relu"); }},
      {"relu6", [](Graph& g, Arguments& a) { return named(g, a, "relu6"); }},
      {"abs", [](Graph& g, Arguments& a) { return named(g, a, "abs"); }},
      {"tanh", [](Graph& g, Arguments& a) { return named(g, a, "tanh"); }},
      {"sigmoid", [](Graph& g, Arguments& a) { return named(g, a, "sigmoid"); }},
      {"hardsigmoid", [](Graph& g, Arguments& a) { return named(g, a, "hardsigmoid"); }},
      {"silu", [](Graph& g, Arguments& a) { return named(g, a, "silu"); }},
      {"selu", [](Graph& g, Arguments& a) { return named(g, a, "selu"); }},
      {"log_sigmoid", [](Graph& g, Arguments& a) { return named(g, a, "log_sigmoid"); }},
      {"gelu", gelu},
      {"softplus", softplus},
      {"elu",
       [](Graph& g, Arguments& a) {
         return elu(g, operand(a, 0), setting(a, 1, "alpha", 1), setting(a, 2, "scale", 1),
                    setting(a, 3, "input_scale", 1));
       }},
      {"celu",
       [](Graph& g, Arguments& a) {
         const double alpha = setting(a, 1, "alpha", 1);
         return elu(g, operand(a, 0), alpha, 1, 1 / alpha);
       }},
      {"leaky_relu",
       [](Graph& g, Arguments& a) {
         return fresh(g.leaky_relu(operand(a, 0), scalar(setting(a, 1, "negative_slope", 0.01))));
       }},
      {"prelu",
       [](Graph& g, Arguments& a) {
         return fresh(g.leaky_relu(operand(a, 0), per_channel(a.take(1), operand(a, 0), 0)));
       }},
      {"threshold",
       [](Graph& g, Arguments& a) {
         require(a.take(1).number() == a.take(2).number(), "it jumps at its threshold");
         return clipped(g, operand(a, 0), a.take(1), {});
       }},
      {"hardtanh",
       [](Graph& g, Arguments& a) {
         return clipped(g, operand(a, 0), setting(a, 1, "min_val", -1),
                        setting(a, 2, "max_val", 1));
       }},
      {"clamp", clamp},
      {"clip", clamp},
      {"clamp_min", clamp},
      {"clamp_max",
       [](Graph& g, Arguments& a) { return clipped(g, operand(a, 0), {}, a.take(1)); }},
      {"softmax", [](Graph& g, Arguments& a) { return softmax(g, a, "softmax"); }},
      {"log_softmax", [](Graph& g, Arguments& a) { return softmax(g, a, "log_softmax"); }},
      {"max", [](Graph& g, Arguments& a) { return extreme(g, a, 1); }},
      {"maximum", [](Graph& g, Arguments& a) { return extreme(g, a, 1); }},
      {"min", [](Graph& g, Arguments& a) { return extreme(g, a, -1); }},
      {"minimum", [](Graph& g, Arguments& a) { return extreme(g, a, -1); }},
      {"amax", [](Graph& g, Arguments& a) { return fresh(largest(g, a, 1)); }},
      {"amin", [](Graph& g, Arguments& a) { return fresh(largest(g, a, -1)); }},
      {"sum",
       [](Graph& g, Arguments& a) {
         return fresh(reduced(a, [&](const Tensor& x, const shaped::Groups& groups) {
           return g.sums(x, groups, std::vector<double>(groups.members.size(), 1));
         }));
       }},
      {"mean", [](Graph& g, Arguments& a) {
         return fresh(reduced(a, [&](const Tensor& x, const shaped::Groups& groups) {
           return shaped::means(g, x, groups);
         }));
       }}};
  return operators;
}

}  // namespace kinkbound::io::script
