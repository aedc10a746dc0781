// Code works out sizes and branches with these. None of them looks at the input's values.
#include <algorithm>
#include <cmath>

#include "formats/aten/operators.hpp"
#include "formats/containers/file.hpp"

namespace kinkbound::io::aten {
namespace {

constexpr size_t kLongestList = size_t{1} << 16U;

/// In float64, which is exact for integers that are sizes.
std::optional<Value> of_two_numbers(std::string_view name, const Value& left, const Value& right) {
  const double a = left.number();
  const double b = right.number();
  const std::map<std::string_view, bool> comparisons{
      {"eq", a == b}, {"ne", a != b}, {"lt", a < b},      {"le", a <= b},
      {"gt", a > b},  {"ge", a >= b}, {"__is__", a == b}, {"__isnot__", a != b}};
  if (comparisons.contains(name)) {
    return comparisons.at(name);
  }
  if (left.is<bool>() && right.is<bool>() && (name == "__and__" || name == "__or__")) {
    return name == "__and__" ? a * b != 0 : a + b != 0;
  }
  const std::map<std::string_view, double> results{{"add", a + b},
                                                   {"sub", a - b},
                                                   {"mul", a * b},
                                                   {"div", a / b},
                                                   {"pow", std::pow(a, b)},
                                                   {"min", std::min(a, b)},
                                                   {"max", std::max(a, b)},
                                                   {"floordiv", std::floor(a / b)},
                                                   {"remainder", a - b * std::floor(a / b)}};
  if (!results.contains(name)) {
    return std::nullopt;
  }
  const Value result = results.at(name);
  const bool whole = !left.is<double>() && !right.is<double>() && name != "div" && name != "pow";
  return whole ? result.integer() : result;
}

std::optional<Value> of_one_number(std::string_view name, const Value& value) {
  const double a = value.number();
  if (name == "floor" || name == "ceil") {
    return Value(name == "floor" ? std::floor(a) : std::ceil(a)).integer();
  }
  if (name == "neg" || name == "abs") {
    return of_two_numbers("mul", value, Index{name == "neg" || a < 0 ? -1 : 1});
  }
  const std::map<std::string_view, double> results{
      {"sqrt", std::sqrt(a)}, {"exp", std::exp(a)}, {"log", std::log(a)}};
  return results.contains(name) ? std::optional<Value>(results.at(name)) : std::nullopt;
}

bool are_equal(const Value& left, const Value& right) {
  if (left.is<std::string>() && right.is<std::string>()) {
    return *left.as<std::string>() == *right.as<std::string>();
  }
  require(left.is_number() && right.is_number(), "only numbers and texts are compared");
  return left.number() == right.number();
}

/// Python's list[start:end:step].
Value list_slice(const std::vector<Value>& arguments) {
  const std::vector<Value>& items = arguments[0].items();
  const auto setting = [&](size_t place, Index absent) {
    return place >= arguments.size() || arguments[place].is_none() ? absent
                                                                   : arguments[place].integer();
  };
  const auto limited = [length = std::ssize(items)](Index position) {
    return std::clamp<Index>(position < 0 ? position + length : position, 0, length);
  };
  std::vector<Value> kept;
  for (const Index position :
       counting(limited(setting(1, 0)), limited(setting(2, std::ssize(items))), setting(3, 1))) {
    kept.push_back(items[position]);
  }
  return list_of(std::move(kept));
}

/// An item that is no deeper than the list's own cannot hold the list, so no cycle arises.
void set_item(const List& list, size_t place, const Value& item) {
  require(!list.stored, "it changes the module's own state");
  require(!item.is<List>() || item.as<List>()->levels < list.levels, "it nests lists");
  require(place < kLongestList, "a list is over the limit of {} items", kLongestList);
  list.items->resize(std::max(list.items->size(), place + 1));
  (*list.items)[place] = item;
}

std::optional<Value> dictionary_operation(std::string_view name,
                                          const std::vector<Value>& arguments) {
  const List& list = *arguments[0].as<List>();
  if (arguments.size() < 2 || !arguments[1].is<std::string>()) {
    return std::nullopt;
  }
  const std::string& key = *arguments[1].as<std::string>();
  const size_t place = std::ranges::find(*list.keys, key) - list.keys->begin();
  if (name == "_set_item" && arguments.size() == 3) {
    set_item(list, place, arguments[2]);
    list.keys->resize(list.items->size(), key);
    return arguments[0];
  }
  if (name == "getitem") {
    require(place < list.keys->size(), "the dictionary has no key {}", in_quotes(key));
    return (*list.items)[place];
  }
  return name == "__contains__" ? std::optional<Value>(place < list.keys->size()) : std::nullopt;
}

std::optional<Value> list_operation(std::string_view name, const std::vector<Value>& arguments) {
  const List& list = *arguments[0].as<List>();
  const std::vector<Value>& items = *list.items;
  if (name == "len") {
    return std::ssize(items);
  }
  if (list.keys) {
    return dictionary_operation(name, arguments);
  }
  if (name == "slice" || name == "list" || name == "copy") {
    return list_slice(arguments);
  }
  const Value other = arguments.size() > 1 ? arguments[1] : Value();
  if (name == "getitem") {
    return items[checked_axis(other.integer(), items.size())];
  }
  if (name == "append" || (name == "_set_item" && arguments.size() == 3)) {
    set_item(list, name == "append" ? items.size() : checked_axis(other.integer(), items.size()),
             arguments.back());
    return arguments[0];
  }
  if (name == "add" || name == "add_" || name == "extend") {
    const Value joined = name == "add" ? list_of(items) : arguments[0];
    for (const Value& item : std::vector(other.items())) {
      set_item(*joined.as<List>(), joined.items().size(), item);
    }
    return joined;
  }
  if (name == "__contains__") {
    return std::ranges::any_of(items, [&](const Value& item) { return are_equal(item, other); });
  }
  if (name == "eq" || name == "ne") {
    return std::ranges::equal(items, other.items(), are_equal) == (name == "eq");
  }
  return std::nullopt;
}

/// The two halves of a loop over range(start, end, step).
std::optional<Value> range_operation(std::string_view name, const Shape& numbers) {
  const auto real = [&](size_t place) { return static_cast<double>(numbers[place]); };
  if (name == "__range_length") {
    return Value(std::max(std::ceil((real(1) - real(0)) / real(2)), 0.0)).integer();
  }
  return Value(real(1) + real(0) * real(2)).integer();
}

}  // namespace

std::optional<Value> python_operation(std::string_view name, const std::vector<Value>& arguments) {
  if (name == "format" || name == "warn" || name == "print") {
    return std::string();
  }
  if (arguments.empty()) {
    return std::nullopt;
  }
  const Value& left = arguments[0];
  const Value& right = arguments.back();
  if ((name == "__is__" || name == "__isnot__") && (left.is_none() || right.is_none()) &&
      !left.is<Unknown>() && !right.is<Unknown>()) {
    return (left.is_none() == right.is_none()) == (name == "__is__");
  }
  if (left.is<List>()) {
    return list_operation(name, arguments);
  }
  if ((name == "__range_length" || name == "__derive_index") && arguments.size() == 3) {
    return range_operation(name, list_of(arguments).integers());
  }
  if (name == "__not__") {
    return left.integer() == 0;
  }
  if ((name == "eq" || name == "ne") && left.is<std::string>()) {
    return are_equal(left, right) == (name == "eq");
  }
  if (!left.is_number() || !right.is_number() || arguments.size() > 2) {
    return std::nullopt;
  }
  return arguments.size() == 1 ? of_one_number(name, left) : of_two_numbers(name, left, right);
}

}  // namespace kinkbound::io::aten
