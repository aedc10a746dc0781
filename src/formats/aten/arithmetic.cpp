// Arithmetic, entry by entry, and the functions that only constants may go through.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "formats/aten/operators.hpp"
#include "lower/functions.hpp"

namespace kinkbound::io::aten {
namespace {

/// Whether `value` is `origin` of x.
bool comes_from(const Value& value, std::string_view origin, const Tensor& x) {
  const Variable* held = value.variable();
  return held != nullptr && held->origin == origin && !x.is_constant() &&
         !held->argument.is_constant() && held->argument.value == x.value &&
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
  require(std::ranges::equal(down.tensor().constants(),
                             rounded_quotient(call, false).tensor().constants()),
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
  const Tensor quotient = call.graph.divide(left, call.tensor("other"));
  const auto is_whole = [](double number) { return number == std::trunc(number); };
  // Before PyTorch 1.6 that rounded.
  require(call["self"].type() == Type::real || call["other"].type() == Type::real ||
              call.name == "true_divide" || std::ranges::all_of(quotient.constants(), is_whole),
          "versions of PyTorch differ on a quotient of integers: make one of them a float");
  return fresh(quotient);
}

Value raised(const Call& call) {
  return fresh(shaped::power(call.graph, call.self(), call.tensor("other")));
}

/// addcmul and addcdiv.
Value plus_product(const Call& call) {
  TensorGraph& graph = call.graph;
  const Tensor first = call.tensor("tensor1");
  const Tensor second = call.tensor("tensor2");
  const Tensor product =
      call.name == "addcmul" ? graph.multiply(first, second) : graph.divide(first, second);
  return fresh(graph.add(call.self(), graph.multiply(product, scalar(call.number("value", 1)))));
}

Value interpolated(const Call& call) {
  TensorGraph& graph = call.graph;
  const Tensor way = graph.subtract(call.tensor("end"), call.self());
  return fresh(graph.add(call.self(), graph.multiply(way, call.tensor("weight"))));
}

/// The functions that are quotients or sums of kinkbound's own.
Value derived_function(const Call& call) {
  TensorGraph& graph = call.graph;
  const Tensor x = call.self();
  if (call.name == "tan") {
    const Tensor sine = graph.activate(x, "sin");
    return fresh(graph.divide(sine, graph.activate(x, "cos")));
  }
  if (call.name == "exp2") {
    return fresh(shaped::power(graph, scalar(2), x));
  }
  if (call.name.starts_with("log")) {
    const double base = call.name == "log2" ? std::numbers::ln2 : std::numbers::ln10;
    return fresh(graph.divide(graph.activate(x, "log"), scalar(base)));
  }
  const Tensor rising = graph.multiply(graph.activate(x, "exp"), scalar(0.5));
  const Tensor falling = graph.activate(graph.multiply(x, scalar(-1)), "exp");
  return fresh(
      graph.add(rising, graph.multiply(falling, scalar(call.name == "sinh" ? -0.5 : 0.5))));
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

Value elementary_function(const Call& call) {
  return call["self"].varies() ? fresh(call.graph.activate(call.self(), std::string(call.name)))
                               : function_of_constant(call);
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

Value dropout(const Call& call) {
  require(!call.flag("train", true) || call["p"].number() == 0,
          "it is random: call eval() before saving");
  return call["self"];
}

}  // namespace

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
          {"pow", "self other|exponent", raised, kEntrywise},
          {"addcmul addcdiv", "self tensor1 tensor2 value", plus_product},
          {"lerp", "self end weight", interpolated},
          {"sqrt rsqrt reciprocal exp log sin cos", "self", elementary_function, kByVector},
          {"square", "self", elementary_function, kEntrywise},
          {"tan sinh cosh exp2 log2 log10", "self", derived_function, kByVector},
          {"floor ceil trunc round sign", "self", function_of_constant, kPromotes},
          {"eq ne lt le gt ge", "self other", comparison},
          {"isnan", "self",
           [](const Call& call) {  // the network is a function of real numbers
             read_only_if(call["self"].varies(), kNotAffine);
             return fresh(call.graph.select(scalar(0), shaped::broadcast({}, call.self().shape)),
                          Type::boolean);
           }},
          {"logical_not bitwise_not", "self", logic},
          {"logical_and logical_or bitwise_and bitwise_or __and__ __or__", "self other", logic},
          {"dropout feature_dropout alpha_dropout feature_alpha_dropout", "self|input p train",
           dropout, kByVector | kExact}};
}

}  // namespace kinkbound::io::aten
