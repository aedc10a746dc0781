// Sums and scalings, and the functions that only constants may go through.
#include <algorithm>
#include <cmath>

#include "io/aten/operators.hpp"

namespace kinkbound::io::aten {
namespace {

/// Whether `value` is `origin` of x.
bool comes_from(const Value& value, std::string_view origin, const Tensor& x) {
  const Variable* held = value.variable();
  return held != nullptr && held->origin == origin && !x.is_constant() &&
         !held->argument.is_constant() && held->argument.value.node == x.value.node &&
         held->argument.order == x.order && held->argument.shape == x.shape;
}

Tensor times_alpha(const Call& call, std::string_view operand) {
  return call.graph.multiply(call.tensor(operand), scalar(call.number("alpha", 1)));
}

Value add(const Call& call) {
  const Tensor right = times_alpha(call, "other");
  const Type type = std::max(call["self"].type(), call["other"].type());
  Value sum = fresh(conformed(call.graph, call.graph.add(call.self(), right), type), type);
  const Variable* left = call["self"].variable();
  if (left != nullptr && left->origin == "abs" && right.is_constant() && right.rank() == 0 &&
      right.constants()[0] == 1) {
    sum.variable()->origin = "abs + 1";
    sum.variable()->argument = left->argument;
  }
  return sum;
}

Value subtract(const Call& call) {
  const bool reversed = call.name == "rsub";
  const Tensor right = times_alpha(call, reversed ? "self" : "other");
  return fresh(call.graph.subtract(call.tensor(reversed ? "other" : "self"), right));
}

Value multiply(const Call& call) {
  const Tensor left = call.self();
  const Tensor right = call.tensor("other");
  if (comes_from(call["other"], "sigmoid", left)) {
    return fresh(call.graph.activate(left, "silu"));
  }
  if (comes_from(call["self"], "sigmoid", right)) {
    return fresh(call.graph.activate(right, "silu"));
  }
  read_only_if(left.is_constant() || right.is_constant(), kGated);
  return fresh(call.graph.multiply(left, right));
}

Tensor of_constants(const Call& call, const std::function<double(double, double)>& function) {
  read_only_if(!call["self"].varies() && !call["other"].varies(), kNotAffine);
  return call.graph.combined(call.self(), call.tensor("other"), function);
}

Value rounded_quotient(const Call& call, bool down) {
  const Type type = std::max({call["self"].type(), call["other"].type(), Type::integer});
  const Tensor quotient = of_constants(call, [&](double a, double b) {
    const double exact = type == Type::real ? clear_of_integers(a / b) : a / b;
    return down ? std::floor(exact) : std::trunc(exact);
  });
  return fresh(conformed(call.graph, quotient, type), type);
}

Value floor_divide(const Call& call) {
  Value down = rounded_quotient(call, true);
  // Before PyTorch 1.13 it rounded toward 0.
  require(down.tensor().constants() == rounded_quotient(call, false).tensor().constants(),
          "versions of PyTorch differ on a negative quotient: use torch.div with a rounding_mode");
  return down;
}

Value divide(const Call& call) {
  if (const std::string mode = call.text("rounding_mode", ""); !mode.empty()) {
    return rounded_quotient(call, mode == "floor");
  }
  const Tensor left = call.self();
  if (comes_from(call["other"], "abs + 1", left)) {
    return fresh(call.graph.activate(left, "softsign"));
  }
  read_only_if(!call["other"].varies(), "it divides by a value that depends on the input");
  const Tensor quotient = call.graph.divide(left, call.tensor("other"));
  const auto is_whole = [](double number) { return number == std::trunc(number); };
  // Before PyTorch 1.6 that rounded.
  require(call["self"].type() == Type::real || call["other"].type() == Type::real ||
              call.name == "true_divide" || std::ranges::all_of(quotient.constants(), is_whole),
          "versions of PyTorch differ on a quotient of integers: make one of them a float");
  return fresh(quotient);
}

Value power(const Call& call) {
  if (call["self"].varies() && call["other"].is_number() && call["other"].number() == 1) {
    return fresh(call.self());
  }
  return fresh(of_constants(call, [](double a, double b) { return std::pow(a, b); }));
}

Value function_of_constant(const Call& call) {
  static const std::map<std::string_view, double (*)(double)> functions{
      {"sqrt", [](double x) { return std::sqrt(x); }},
      {"rsqrt", [](double x) { return 1 / std::sqrt(x); }},
      {"reciprocal", [](double x) { return 1 / x; }},
      {"exp", [](double x) { return std::exp(x); }},
      {"log", [](double x) { return std::log(x); }},
      {"sin", [](double x) { return std::sin(x); }},
      {"cos", [](double x) { return std::cos(x); }},
      {"square", [](double x) { return x * x; }},
      {"floor", [](double x) { return std::floor(clear_of_integers(x)); }},
      {"ceil", [](double x) { return std::ceil(clear_of_integers(x)); }},
      {"trunc", [](double x) { return std::trunc(clear_of_integers(x)); }},
      {"round", [](double x) { return std::nearbyint(x); }},
      {"sign", [](double x) { return x == 0 ? 0 : std::copysign(1, x); }}};
  read_only_if(!call["self"].varies(), kNotAffine);
  return fresh(call.graph.map(call.self(), functions.at(call.name)));
}

Value comparison(const Call& call) {
  const std::string_view name = call.name;
  const bool below = name == "lt" || name == "le" || name == "ne";
  const bool equal = name == "eq" || name == "le" || name == "ge";
  const bool above = name == "gt" || name == "ge" || name == "ne";
  const auto compare = [&](double a, double b) {
    // The file's own type is not followed, and float32 would take these two for one number.
    require(a == b || std::abs(a - b) > 0x1p-23 * std::min(std::abs(a), std::abs(b)) ||
                (a == std::trunc(a) && b == std::trunc(b)),
            "it compares {} with {}, which depends on their rounding", a, b);
    return (below && a < b) || (equal && a == b) || (above && a > b) ? 1.0 : 0.0;
  };
  return fresh(of_constants(call, compare), Type::boolean);
}

Value logic(const Call& call) {
  read_only_if(!call["self"].varies(), kNotAffine);
  require(call.name.starts_with("logical") ||
              std::max(call["self"].type(), call["other"].type()) == Type::boolean,
          "it is read only for booleans");
  if (call["other"].is_none()) {
    return fresh(call.graph.map(call.self(), [](double a) { return a == 0 ? 1.0 : 0.0; }),
                 Type::boolean);
  }
  const bool both = call.name.find("and") != std::string_view::npos;
  const auto join = [&](double a, double b) {
    return (both ? a != 0 && b != 0 : a != 0 || b != 0) ? 1.0 : 0.0;
  };
  return fresh(of_constants(call, join), Type::boolean);
}

Value batch_norm(const Call& call) {
  const Tensor x = call.self();
  require(
      !call.flag("training") && !call["running_mean"].is_none() && !call["running_var"].is_none(),
      "it normalises by statistics of its batch: keep running statistics, and call eval() "
      "before saving");
  const auto channels = [&](const char* parameter, double absent) {
    read_only_if(!call[parameter].varies(), kNotAffine);
    return per_channel(call[parameter], x, absent);
  };
  const double epsilon = call["eps"].number();
  const Tensor spread = call.graph.map(
      channels("running_var", 1), [&](double variance) { return std::sqrt(variance + epsilon); });
  Value result = fresh(call.graph.normalise(x, channels("running_mean", 0), spread,
                                            channels("weight", 1), channels("bias", 0)));
  const Value statistics = Unknown{"the statistics that a BatchNorm saves are not read"};
  return call.name == "batch_norm" ? result : list_of({result, statistics, statistics});
}

Value dropout(const Call& call) {
  require(!call.flag("train", true) || call["p"].number() == 0,
          "it is random: call eval() before saving");
  return call["self"];
}

}  // namespace

Tensor per_channel(const Value& numbers, const Tensor& x, double absent) {
  if (numbers.is_none()) {
    return scalar(absent);
  }
  const Index count = entry_count(numbers.tensor().shape);
  require(x.rank() >= 2 && x.shape[1] == count,
          "shapes do not match: it has {} channels, and is given {}", count, shape_text(x.shape));
  Shape shape(x.rank() - 1, 1);
  shape[0] = count;
  return reshaped(numbers.tensor(), shape);
}

Operators arithmetic_operators() {
  constexpr unsigned kEntrywise = kByVector | kPromotes;
  return {{"add", "self other alpha", add, kByVector},
          {"sub subtract rsub", "self other alpha", subtract, kEntrywise},
          {"neg negative", "self",
           [](const Call& call) { return fresh(call.graph.multiply(call.self(), scalar(-1))); },
           kEntrywise},
          {"mul multiply", "self other", multiply, kEntrywise},
          {"div divide true_divide", "self other rounding_mode", divide, kByVector},
          {"floor_divide", "self other", floor_divide},
          {"remainder fmod", "self other",
           [](const Call& call) {
             return fresh(of_constants(call, [&](double a, double b) {
               const double rest = std::fmod(a, b);
               return call.name == "remainder" && rest != 0 && (rest < 0) != (b < 0) ? rest + b
                                                                                     : rest;
             }));
           },
           kPromotes},
          {"pow", "self other|exponent", power, kEntrywise},
          {"sqrt rsqrt reciprocal exp log sin cos", "self", function_of_constant},
          {"square floor ceil trunc round sign", "self", function_of_constant, kPromotes},
          {"eq ne lt le gt ge", "self other", comparison},
          {"logical_not bitwise_not", "self", logic},
          {"logical_and logical_or bitwise_and bitwise_or __and__ __or__", "self other", logic},
          {"batch_norm native_batch_norm _native_batch_norm_legit",
           "self|input weight bias running_mean running_var training momentum eps cudnn_enabled",
           batch_norm},
          {"_native_batch_norm_legit_no_training",
           "self|input weight bias running_mean running_var momentum eps", batch_norm},
          {"dropout feature_dropout alpha_dropout feature_alpha_dropout", "self|input p train",
           dropout, kByVector | kExact}};
}

}  // namespace kinkbound::io::aten
