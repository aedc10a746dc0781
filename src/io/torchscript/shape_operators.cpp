#include <algorithm>
#include <cmath>

#include "base/require.hpp"
#include "io/shaped/windows.hpp"
#include "io/torchscript/operators.hpp"

namespace kinkbound::io::script {
namespace {

using shaped::checked_axis;
using shaped::reshaped;
using shaped::Tensor;
using shaped::TensorGraph;

/// PyTorch's numbers for its types.
constexpr Index kInt32 = 3;
constexpr Index kInt64 = 4;
constexpr Index kFloat32 = 6;
constexpr Index kFloat64 = 7;
constexpr Index kMostParts = 4096;

Tensor self(Arguments& arguments) { return arguments.take(0).tensor(); }

Value viewed(Arguments& arguments, Tensor tensor) {
  return view_of(arguments.take(0), std::move(tensor));
}

size_t axis_at(Arguments& arguments, size_t place, std::string_view keyword = "dim",
               Index absent = 0) {
  return checked_axis(arguments.take(place, keyword, absent).integer(), self(arguments).rank());
}

Value same(TensorGraph& /*graph*/, Arguments& arguments) {
  arguments.ignore_rest();
  return viewed(arguments, self(arguments));
}

/// A value that depends on the input is real, whichever float holds it.
Value cast(TensorGraph& graph, const Value& value, const Value& type) {
  const Tensor x = value.tensor();
  if (type.is_none()) {
    return view_of(value, x);
  }
  const Index code = type.integer();
  const bool whole = code == kInt32 || code == kInt64;
  require(code == kFloat32 || code == kFloat64 || (whole && x.is_constant()),
          "only casts to float32 and float64 are read");
  const auto rounded = [&](double number) -> double {
    require(!whole || std::abs(number) < 0x1p31, "{} is too large for an integer", number);
    if (whole) {
      return std::trunc(number);
    }
    return code == kFloat32 && std::abs(number) < 3e38 ? static_cast<float>(number) : number;
  };
  Value result = view_of(value, x.is_constant() ? graph.map(x, rounded) : x);
  result.variable()->whole = whole;
  return result;
}

/// to(x, dtype, ...), to(x, device, dtype, ...) or to(x, other, ...). A device is a string here.
Value to(TensorGraph& graph, Arguments& arguments) {
  Value type = arguments.take(1, "dtype");
  if (type.as<std::string>() != nullptr) {
    type = arguments.take(2, "dtype");
  }
  if (const Variable* other = type.variable()) {
    type = other->whole ? Value(kInt64) : Value(kFloat64);
  }
  arguments.ignore_rest();
  return cast(graph, arguments.take(0), type);
}

Value new_tensor(TensorGraph& graph, Arguments& arguments) {
  const Value data = arguments.take(0);
  const bool listed = data.as<List>() != nullptr;
  const std::vector<Value> items = listed ? data.items() : std::vector{data};
  std::vector<double> numbers;
  std::ranges::transform(items, std::back_inserter(numbers), &Value::number);
  const bool whole =
      std::ranges::all_of(items, [](const Value& item) { return item.as<Index>() != nullptr; });
  const Value type = arguments.take(1, "dtype");
  arguments.ignore_rest();
  const Shape shape = listed ? Shape{std::ssize(numbers)} : Shape();
  return cast(graph, fresh(shaped::constant(shape, std::move(numbers))),
              type.is_none() ? Value(whole ? kInt64 : kFloat32) : type);
}

Value filled(TensorGraph& graph, Arguments& arguments, const Shape& shape, double number) {
  const Value type = arguments.take(1, "dtype");
  arguments.ignore_rest();
  return cast(graph, fresh(graph.select(shaped::scalar(number), shaped::broadcast({}, shape))),
              type);
}

Value size(TensorGraph& /*graph*/, Arguments& arguments) {
  const Shape shape = self(arguments).shape;
  if (const Value axis = arguments.take(1, "dim"); !axis.is_none()) {
    return shape[checked_axis(axis.integer(), shape.size())];
  }
  return list_of({shape.begin(), shape.end()});
}

Value view(TensorGraph& /*graph*/, Arguments& arguments) {
  require(arguments.take(1).as<List>() != nullptr, "it reinterprets the bits of a tensor");
  return viewed(arguments, reshaped(self(arguments), arguments.take(1).integers()));
}

Value flatten(TensorGraph& /*graph*/, Arguments& arguments) {
  Shape shape = self(arguments).shape;
  const auto first = static_cast<Index>(axis_at(arguments, 1, "start_dim", 0));
  const auto last = static_cast<Index>(axis_at(arguments, 2, "end_dim", -1));
  require(first <= last, "its axes are in the wrong order");
  *(shape.erase(shape.begin() + first, shape.begin() + last)) = -1;
  return viewed(arguments, reshaped(self(arguments), shape));
}

Tensor with_new_axis(const Tensor& x, Index axis) {
  Shape shape = x.shape;
  shape.insert(shape.begin() + static_cast<Index>(checked_axis(axis, x.rank() + 1)), 1);
  return reshaped(x, shape);
}

Value squeeze(TensorGraph& /*graph*/, Arguments& arguments) {
  Shape shape = self(arguments).shape;
  const Value given = arguments.take(1, "dim");
  for (const Index axis :
       given.is_none() ? shaped::counting(0, std::ssize(shape)) : given.integers()) {
    Index& length = shape[checked_axis(axis, shape.size())];
    length = length == 1 ? 0 : length;
  }
  std::erase(shape, 0);
  return viewed(arguments, reshaped(self(arguments), shape));
}

Value swapped(TensorGraph& graph, Arguments& arguments, size_t first, size_t second) {
  Shape order = shaped::counting(0, std::ssize(self(arguments).shape));
  std::swap(order[first], order[second]);
  return viewed(arguments, graph.transpose(self(arguments), order));
}

/// Python's slice(start, end, step), from the arguments at `place` on.
shaped::Places sliced_positions(Arguments& arguments, size_t place, Index length) {
  const auto limit = [&](const Value& given, Index absent) {
    const Index position = given.is_none() ? absent : given.integer();
    return std::clamp<Index>(position < 0 ? position + length : position, 0, length);
  };
  const Index start = limit(arguments.take(place, "start"), 0);
  const Index end = limit(arguments.take(place + 1, "end"), length);
  return shaped::counting(start, end, arguments.take(place + 2, "step", Index{1}).integer());
}

Value slice(TensorGraph& graph, Arguments& arguments) {
  if (const Value list = arguments.take(0); list.as<List>() != nullptr) {
    std::vector<Value> items;
    for (const Index position : sliced_positions(arguments, 1, std::ssize(list.items()))) {
      items.push_back(list.items()[position]);
    }
    return list_of(std::move(items));
  }
  const Tensor x = self(arguments);
  const size_t axis = axis_at(arguments, 1);
  const shaped::Places positions = sliced_positions(arguments, 2, x.shape[axis]);
  return viewed(arguments, graph.select(x, shaped::along(x.shape, axis, positions)));
}

/// The axis gives way to the axes of `positions`.
Tensor picked(TensorGraph& graph, const Tensor& x, size_t axis, const Tensor& positions) {
  shaped::Places places;
  for (const double position : positions.constants()) {
    places.push_back(static_cast<Index>(checked_axis(Value(position).integer(), x.shape[axis])));
  }
  Shape shape = x.shape;
  shape.insert(shape.erase(shape.begin() + static_cast<Index>(axis)), positions.shape.begin(),
               positions.shape.end());
  return reshaped(graph.select(x, shaped::along(x.shape, axis, places)), shape);
}

Value index(TensorGraph& graph, Arguments& arguments) {
  const std::vector<Value> indices = arguments.take(1).items();
  require(std::ranges::count(indices, false, &Value::is_none) == 1,
          "it is read with indices for one axis");
  const auto given = std::ranges::find(indices, false, &Value::is_none);
  require(given->variable() != nullptr && given->variable()->whole,
          "its indices are no constant integers");
  const Tensor x = self(arguments);
  return fresh(picked(graph, x, checked_axis(given - indices.begin(), x.rank()), given->tensor()),
               arguments.take(0).variable() != nullptr && arguments.take(0).variable()->whole);
}

/// One length stands for as many parts of it as fit, and what is left.
Value parts(TensorGraph& graph, Arguments& arguments, size_t axis, const Value& lengths) {
  const Tensor x = self(arguments);
  const bool listed = lengths.as<List>() != nullptr;
  const Shape given = lengths.integers();
  shaped::require_moderate(given, 1);
  std::vector<Value> pieces;
  Index first = 0;
  while (listed ? pieces.size() < given.size() : first < x.shape[axis]) {
    require(pieces.size() < kMostParts, "it makes over the limit of {} parts", kMostParts);
    const Index end =
        listed ? first + given[pieces.size()] : std::min(first + given[0], x.shape[axis]);
    const shaped::Places positions = shaped::counting(std::exchange(first, end), end);
    pieces.push_back(viewed(arguments, graph.select(x, shaped::along(x.shape, axis, positions))));
  }
  require(first == x.shape[axis], "shapes do not match: its parts have {} entries of {}", first,
          x.shape[axis]);
  return list_of(std::move(pieces));
}

Value split(TensorGraph& graph, Arguments& arguments) {
  return parts(graph, arguments, axis_at(arguments, 2), arguments.take(1));
}

Value chunk(TensorGraph& graph, Arguments& arguments) {
  const size_t axis = axis_at(arguments, 2);
  const Index count = arguments.take(1, "chunks").integer();
  shaped::require_moderate({count}, 1);
  return parts(graph, arguments, axis, (self(arguments).shape[axis] + count - 1) / count);
}

Value joined(TensorGraph& graph, Arguments& arguments, bool stacked) {
  const Index axis = arguments.take(1, "dim", Index{0}).integer();
  const Value list = arguments.take(0);
  std::vector<Tensor> tensors;
  for (const Value& item : list.items()) {
    tensors.push_back(stacked ? with_new_axis(item.tensor(), axis) : item.tensor());
  }
  return fresh(graph.concatenate(tensors, axis));
}

Value cat(TensorGraph& graph, Arguments& arguments) { return joined(graph, arguments, false); }

Value expand(TensorGraph& graph, Arguments& arguments) {
  const Tensor x = self(arguments);
  Shape shape = arguments.take(1).integers();
  for (size_t back = 1; back <= std::min(shape.size(), x.rank()); ++back) {
    Index& length = shape[shape.size() - back];
    length = length == -1 ? x.shape[x.rank() - back] : length;
  }
  arguments.ignore_rest();
  return viewed(arguments, graph.select(x, shaped::broadcast(x.shape, shape)));
}

}  // namespace

const Operators& shape_operators() {
  using Graph = TensorGraph;
  static const Operators operators{
      {"size", size},
      {"dim", [](Graph&, Arguments& a) { return Value(std::ssize(self(a).shape)); }},
      {"view", view},
      {"reshape", view},
      {"flatten", flatten},
      {"squeeze", squeeze},
      {"unsqueeze",
       [](Graph&, Arguments& a) {
         return viewed(a, with_new_axis(self(a), a.take(1, "dim").integer()));
       }},
      {"t",
       [](Graph& g, Arguments& a) { return swapped(g, a, 0, checked_axis(-1, self(a).rank())); }},
      {"transpose",
       [](Graph& g, Arguments& a) { return swapped(g, a, axis_at(a, 1), axis_at(a, 2)); }},
      {"permute",
       [](Graph& g, Arguments& a) {
         return viewed(a, g.transpose(self(a), a.take(1).integers()));
       }},
      {"expand", expand},
      {"slice", slice},
      {"select",
       [](Graph& g, Arguments& a) {
         return viewed(a, picked(g, self(a), axis_at(a, 1), a.take(2).tensor()));
       }},
      {"index", index},
      {"index_select",
       [](Graph& g, Arguments& a) {
         return fresh(picked(g, self(a), axis_at(a, 1), reshaped(a.take(2).tensor(), {-1})));
       }},
      {"split", split},
      {"split_with_sizes", split},
      {"chunk", chunk},
      {"cat", cat},
      {"concat", cat},
      {"concatenate", cat},
      {"stack", [](Graph& g, Arguments& a) { return joined(g, a, true); }},
      {"detach", same},
      {"contiguous", same},
      {"cpu", same},
      {"cuda", same},
      {"clone",
       [](Graph&, Arguments& a) {
         a.ignore_rest();
         return fresh(self(a), a.take(0).variable() != nullptr && a.take(0).variable()->whole);
       }},
      {"to", to},
      {"type_as", to},
      {"tensor", new_tensor},
      {"zeros", [](Graph& g, Arguments& a) { return filled(g, a, a.take(0).integers(), 0); }},
      {"ones", [](Graph& g, Arguments& a) { return filled(g, a, a.take(0).integers(), 1); }},
      {"zeros_like", [](Graph& g, Arguments& a) { return filled(g, a, self(a).shape, 0); }},
      {"device", [](Graph&, Arguments& a) { return a.take(0); }}};
  return operators;
}

}  // namespace kinkbound::io::script
