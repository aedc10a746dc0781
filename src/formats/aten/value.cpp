#include "formats/aten/value.hpp"

#include <algorithm>
#include <cmath>

#include "base/require.hpp"

namespace kinkbound::io::aten {
namespace {

constexpr int kMostListLevels = 8;

void require_known(const Value& value) {
  if (const auto* unknown = value.as<Unknown>()) {
    refuse("{}", unknown->reason);
  }
}

}  // namespace

Variable* Value::variable() const {
  const auto* held = as<std::shared_ptr<Variable>>();
  return held != nullptr ? held->get() : nullptr;
}

bool Value::varies() const { return variable() != nullptr && !variable()->tensor.is_constant(); }

Type Value::type() const {
  const auto own_type = [](const Value& value) {
    if (value.variable() != nullptr) {
      return value.variable()->type;
    }
    if (value.is<double>()) {
      return Type::real;
    }
    return value.is<Index>() ? Type::integer : Type::boolean;
  };
  Type highest = own_type(*this);
  for (size_t k = 0; is<List>() && k < items().size(); ++k) {
    highest = std::max(highest, own_type(items()[k]));
  }
  return highest;
}

double Value::number() const {
  const Tensor held = tensor();
  require(held.is_constant(),
          "the code turns a value that depends on the input into a number, so its steps may differ "
          "between inputs");
  require(held.constants().size() == 1, "a tensor of {} stands for one number",
          shape_text(held.shape));
  return held.constants()[0];
}

Index Value::integer() const {
  if (const auto* whole = as<Index>()) {
    return *whole;
  }
  const double value = number();
  require(std::abs(value) < 0x1p53 && value == std::trunc(value), "{} is no integer", value);
  return static_cast<Index>(value);
}

const std::vector<Value>& Value::items() const {
  require_known(*this);
  require(is<List>(), "a list is expected");
  return *as<List>()->items;
}

Shape Value::integers() const {
  if (!is<List>()) {
    return is_none() ? Shape() : Shape{integer()};
  }
  Shape numbers;
  std::ranges::transform(items(), std::back_inserter(numbers), &Value::integer);
  return numbers;
}

Tensor Value::tensor() const {
  if (const auto* truth = as<bool>()) {
    return shaped::scalar(*truth ? 1 : 0);
  }
  if (const auto* whole = as<Index>()) {
    return shaped::scalar(static_cast<double>(*whole));
  }
  if (const auto* real = as<double>()) {
    return shaped::scalar(*real);
  }
  require_known(*this);
  const Variable* held = variable();
  require(held != nullptr, "a tensor or a number is expected");
  require(held->writes_seen == *held->memory->writes,
          "it reads a tensor that may have been overwritten through a view: clone() it before the "
          "write, or pass the module in Python");
  return held->tensor;
}

double clear_of_integers(double number) {
  const double distance = std::abs(number - std::round(number));
  require(distance == 0 || distance > 0x1p-22 * std::abs(number),
          "it rounds {} to an integer, which depends on the width of its floats", number);
  return number;
}

Index softmax_axis(const Value& given, size_t rank) {
  const Index implied = rank == 1 || rank == 3 ? 0 : 1;
  return given.is_none() ? implied : given.integer();
}

Value list_of(std::vector<Value> items, bool stored) {
  int levels = 1;
  for (const Value& item : items) {
    levels = std::max(levels, item.is<List>() ? item.as<List>()->levels + 1 : 1);
  }
  require(levels <= kMostListLevels, "lists nest past the limit of {} levels", kMostListLevels);
  return List{std::make_shared<std::vector<Value>>(std::move(items)), levels, stored};
}

Value dictionary_of(std::vector<std::string> keys, std::vector<Value> items, bool stored) {
  require(keys.size() == items.size(), "a dictionary has {} keys for {} values", keys.size(),
          items.size());
  Value list = list_of(std::move(items), stored);
  std::get<List>(list).keys = std::make_shared<std::vector<std::string>>(std::move(keys));
  return list;
}

Value fresh(Tensor tensor, Type type) {
  const auto memory = std::make_shared<Memory>(Memory{tensor});
  return std::make_shared<Variable>(Variable{std::move(tensor), type, memory});
}

Value stored(Tensor tensor, Type type) {
  Value value = fresh(std::move(tensor), type);
  value.variable()->memory->stored = value.variable()->memory->own = true;
  return value;
}

}  // namespace kinkbound::io::aten
