#include "io/torchscript/value.hpp"

#include <algorithm>
#include <cmath>

#include "io/file.hpp"

namespace kinkbound::io::script {
namespace {

constexpr int kMostListLevels = 8;

}  // namespace

Variable* Value::variable() const {
  const auto* held = as<std::shared_ptr<Variable>>();
  return held != nullptr ? held->get() : nullptr;
}

double Value::number() const {
  if (const auto* whole = as<Index>()) {
    return static_cast<double>(*whole);
  }
  const shaped::Tensor held = tensor();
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
  require(as<List>() != nullptr, "a list is expected");
  return *as<List>()->items;
}

Shape Value::integers() const {
  if (as<List>() == nullptr) {
    return {integer()};
  }
  Shape numbers;
  std::ranges::transform(items(), std::back_inserter(numbers), &Value::integer);
  return numbers;
}

shaped::Tensor Value::tensor() const {
  if (const auto* whole = as<Index>()) {
    return shaped::scalar(static_cast<double>(*whole));
  }
  if (const auto* real = as<double>()) {
    return shaped::scalar(*real);
  }
  const Variable* held = variable();
  require(held != nullptr, "a tensor or a number is expected");
  require(held->writes_seen == held->memory->writes,
          "it reads a tensor that was overwritten through a view: export the module to ONNX, or "
          "pass it in Python");
  return held->tensor;
}

Value list_of(std::vector<Value> items, bool stored) {
  int levels = 1;
  for (const Value& item : items) {
    levels = std::max(levels, item.as<List>() != nullptr ? item.as<List>()->levels + 1 : 1);
  }
  require(levels <= kMostListLevels, "lists nest past the limit of {} levels", kMostListLevels);
  return List{std::make_shared<std::vector<Value>>(std::move(items)), levels, stored};
}

Value fresh(shaped::Tensor tensor, bool whole) {
  return std::make_shared<Variable>(Variable{std::move(tensor), whole});
}

Value view_of(const Value& base, shaped::Tensor tensor) {
  const Variable* held = base.variable();
  require(held != nullptr, "a tensor is expected");
  return std::make_shared<Variable>(
      Variable{std::move(tensor), held->whole, held->memory, held->writes_seen});
}

Value Arguments::take(size_t place, std::string_view keyword, Value absent) {
  if (place < positional.size()) {
    taken_ = std::max(taken_, place + 1);
    return positional[place];
  }
  const auto found = keywords.find(keyword);
  return found == keywords.end() ? std::move(absent) : std::move(keywords.extract(found).mapped());
}

void Arguments::ignore_rest() {
  taken_ = positional.size();
  keywords.clear();
}

void Arguments::require_all_taken() const {
  require(taken_ == positional.size(), "it is read with at most {} arguments", taken_);
  require(keywords.empty(), "its argument {} is not read",
          in_quotes(keywords.empty() ? "" : keywords.begin()->first));
}

}  // namespace kinkbound::io::script
