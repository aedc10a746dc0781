// Casts, copies and new constants.
#include <algorithm>
#include <cmath>

#include "formats/aten/operators.hpp"

namespace kinkbound::io::aten {
namespace {

/// PyTorch's numbers for its types.
constexpr Index kInt32 = 3;
constexpr Index kInt64 = 4;
constexpr Index kFloat16 = 5;
constexpr Index kFloat32 = 6;
constexpr Index kFloat64 = 7;
constexpr Index kBool = 11;
constexpr Index kBFloat16 = 15;

/// By Type. The width of a tensor's floats is not followed, so its dtype is a text and no number.
constexpr std::array<std::string_view, 3> kTypeNames{"a boolean type", "an integer type",
                                                     "a float type"};

Index type_number(Type type) {
  return std::array{kBool, kInt64, kFloat64}.at(static_cast<size_t>(type));
}

/// Empty for a device, a flag and None.
std::optional<Index> named_type(const Value& value) {
  if (value.variable() != nullptr) {
    return type_number(value.type());
  }
  if (const auto* text = value.as<std::string>()) {
    const auto* found = std::ranges::find(kTypeNames, *text);
    return found == kTypeNames.end()
               ? std::nullopt
               : std::optional(type_number(static_cast<Type>(found - kTypeNames.begin())));
  }
  return value.is<Index>() ? std::optional(value.integer()) : std::nullopt;
}

double narrowed(double number, Index type) {
  const auto single = static_cast<float>(std::clamp(number, -3e38, 3e38));
  if (type == kFloat16) {
    return static_cast<float>(Eigen::half(single));
  }
  if (type == kBFloat16) {
    return static_cast<float>(Eigen::bfloat16(single));
  }
  return type == kFloat32 && std::abs(number) < 3e38 ? single : number;
}

/// to(x, dtype, ...), to(x, device, dtype, ...) or to(x, other, ...).
Value to(const Call& call) {
  Value result = perhaps_viewed(call["self"], call.self());
  for (const char* parameter : {"first", "second", "dtype"}) {
    if (named_type(call[parameter])) {
      result = cast(call.graph, result, call[parameter]);
      break;
    }
  }
  return call.name == "_to_copy" ? fresh(result.tensor(), result.type()) : result;
}

Value with_type(const Call& call, const Tensor& x, const Value& otherwise) {
  return cast(call.graph, fresh(x), call["dtype"].is_none() ? otherwise : call["dtype"]);
}

/// The type that PyTorch gives to a tensor of such Python numbers.
Value default_type(Type type) { return type == Type::real ? kFloat32 : type_number(type); }

Value new_tensor(const Call& call) {
  if (call["self"].variable() != nullptr) {
    return cast(call.graph, perhaps_viewed(call["self"], call.self()), call["dtype"]);
  }
  std::vector<Value> items{call["self"]};
  Shape shape;
  while (items[0].is<List>()) {
    shape.push_back(std::ssize(items[0].items()));
    call.graph.spend(16 * entry_count(shape));
    std::vector<Value> inner;
    for (const Value& item : items) {
      require(std::ssize(item.items()) == shape.back(), "its lists differ in length");
      inner.insert(inner.end(), item.items().begin(), item.items().end());
    }
    items = std::move(inner);
  }
  std::vector<double> numbers;
  std::ranges::transform(items, std::back_inserter(numbers), &Value::number);
  return with_type(call, shaped::constant(shape, numbers), default_type(list_of(items).type()));
}

/// zeros, ones, empty and full, also as NAME_like and new_NAME. Memory that is empty holds 0.
Value filled(const Call& call) {
  const Value& fill = call["fill_value"];
  const bool ones = call.name.find("ones") != std::string_view::npos;
  const Tensor number = fill.is_none() ? scalar(ones ? 1 : 0) : fill.tensor();
  const Shape shape = call.name.ends_with("_like") ? call.self().shape : call["size"].integers();
  const Value own_type = default_type(fill.is_none() ? Type::real : fill.type());
  return with_type(call, call.graph.select(number, shaped::broadcast(number.shape, shape)),
                   call["self"].is_none() ? own_type : call["self"]);
}

/// arange(end), or arange(start, end[, step]).
Value arange(const Call& call) {
  const bool from_zero = call["end"].is_none();
  const double start = from_zero ? 0 : call["start"].number();
  const double step = call.number("step", 1);
  const double length = std::ceil((call[from_zero ? "start" : "end"].number() - start) / step);
  std::vector<double> numbers(entry_count({Value(length).integer()}));
  call.graph.spend(std::ssize(numbers));
  for (size_t k = 0; k < numbers.size(); ++k) {
    numbers[k] = start + static_cast<double>(k) * step;
  }
  const Type type = list_of({call["start"], call["end"], call["step"]}).type();
  return with_type(call, shaped::constant({std::ssize(numbers)}, numbers), default_type(type));
}

Value eye(const Call& call) {
  const Shape shape{call["n"].integer(), call.integer("m", call["n"].integer())};
  Selection ones{shape, Places(entry_count(shape), -1)};
  for (Index k = 0; k < std::min(shape[0], shape[1]); ++k) {
    ones.places[k * shape[1] + k] = 0;
  }
  return with_type(call, call.graph.select(scalar(1), std::move(ones)), kFloat32);
}

/// copy, fill and zero, as they are without their underscore.
Value replaced(const Call& call) {
  const Tensor source = call["src"].is_none() ? scalar(0) : call.tensor("src");
  Shape own = source.shape;
  while (own.size() > call.self().rank() && own[0] == 1) {
    own.erase(own.begin());
  }
  return fresh(call.graph.select(source, shaped::broadcast(own, call.self().shape)));
}

}  // namespace

Tensor conformed(TensorGraph& graph, const Tensor& x, Type type) {
  if (type == Type::real) {
    return x;
  }
  read_only_if(x.is_constant(), "it makes integers or booleans of the input");
  return graph.map(x, [&](double number) {
    if (type == Type::boolean) {
      return number != 0 ? 1.0 : 0.0;
    }
    require(std::abs(number) < 0x1p31, "{} is too large for an integer", number);
    return std::trunc(clear_of_integers(number)) + 0.0;
  });
}

Value cast(TensorGraph& graph, const Value& value, const Value& type) {
  if (type.is_none()) {
    return value;
  }
  const Index number = named_type(type).value_or(-1);
  const bool is_real = (number >= kFloat16 && number <= kFloat64) || number == kBFloat16;
  read_only_if(is_real || number == kInt32 || number == kInt64 || number == kBool,
               "only casts to floats, int32, int64 and bool are read");
  const Type whole = number == kBool ? Type::boolean : Type::integer;
  const Type kind = is_real ? Type::real : whole;
  Tensor x = conformed(graph, value.tensor(), kind);
  if (x.is_constant()) {
    x = graph.map(x, [&](double entry) { return narrowed(entry, number); });
  } else if (number == kFloat16 || number == kBFloat16) {
    graph.assume("casts of values that depend on the input are taken as exact");
  }
  return kind == value.type() && value.variable() != nullptr ? perhaps_viewed(value, x)
                                                             : fresh(x, kind);
}

Operators creation_operators() {
  constexpr unsigned kKeeps = kByVector | kExact;
  return {
      {"to _to_copy type_as",
       "self first|other second third fourth fifth dtype layout device pin_memory non_blocking "
       "copy memory_format",
       to, kKeeps},
      {"dtype", "self",
       [](const Call& call) {
         return Value(std::string(kTypeNames.at(static_cast<size_t>(call["self"].type()))));
       }},
      {"clone lift_fresh_copy", "self memory_format",
       [](const Call& call) { return fresh(call.self(), call["self"].type()); }, kKeeps},
      {"copy fill zero", "self src|value non_blocking", replaced, kPromotes | kExact},
      {"item _local_scalar_dense", "self",
       [](const Call& call) {
         const Value& x = call["self"];
         read_only_if(!x.varies(), "it turns a value that depends on the input into a number");
         if (x.type() == Type::boolean) {
           return Value(x.integer() != 0);
         }
         return x.type() == Type::real ? Value(x.number()) : Value(x.integer());
       }},
      {"tensor as_tensor", "self|data dtype device requires_grad", new_tensor, kExact},
      {"scalar_tensor", "s dtype layout device pin_memory",
       [](const Call& call) { return with_type(call, call.tensor("s"), kFloat32); }, kExact},
      {"zeros ones empty", "size dtype layout device pin_memory memory_format", filled, kExact},
      {"full", "size fill_value dtype layout device pin_memory", filled, kExact},
      {"zeros_like ones_like empty_like", "self dtype layout device pin_memory memory_format",
       filled, kExact},
      {"full_like", "self fill_value dtype layout device pin_memory memory_format", filled, kExact},
      {"new_zeros new_ones new_empty", "self size dtype layout device pin_memory", filled, kExact},
      {"new_full", "self size fill_value dtype layout device pin_memory", filled, kExact},
      {"arange", "start end step dtype layout device pin_memory", arange},
      {"eye", "n m dtype layout device pin_memory", eye, kExact}};
}

}  // namespace kinkbound::io::aten
