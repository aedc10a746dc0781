// Sizes, and the operators whose result shares the memory of their operand.
#include <algorithm>

#include "formats/aten/operators.hpp"
#include "lower/windows.hpp"

namespace kinkbound::io::aten {
namespace {

constexpr size_t kMostParts = 4096;

const Variable& variable_of(const Value& value) {
  static_cast<void>(value.tensor());
  require(value.variable() != nullptr, "a tensor is expected");
  return *value.variable();
}

/// All entries of `self` in their order, in its memory.
Value reshaped_view(const Call& call, const Shape& shape) {
  const Variable& base = variable_of(call["self"]);
  return std::make_shared<Variable>(Variable{reshaped(base.tensor, shape), base.type, base.memory,
                                             base.places, base.writes_seen});
}

Value reshape(const Call& call, const Shape& shape) {
  return call.name.starts_with("reshape") || call.name == "flatten" || call.name == "ravel"
             ? perhaps_viewed(call["self"], reshaped(call.self(), shape))
             : reshaped_view(call, shape);
}

Value size(const Call& call) {
  const Shape shape = call.self().shape;
  if (call.name == "len" || !call["dim"].is_none()) {
    return shape[call.axis()];
  }
  return list_of({shape.begin(), shape.end()});
}

Value view(const Call& call) {
  read_only_if(call["size"].is<List>(), "it reinterprets the bits of a tensor");
  return reshape(call, call["size"].integers());
}

Value flatten(const Call& call) {
  Shape shape = call.self().shape;
  shape.resize(std::max<size_t>(shape.size(), 1), 1);
  const auto first = static_cast<Index>(checked_axis(call.integer("start_dim", 0), shape.size()));
  const auto last = static_cast<Index>(checked_axis(call.integer("end_dim", -1), shape.size()));
  require(first <= last, "its axes are in the wrong order");
  *(shape.erase(shape.begin() + first, shape.begin() + last)) = -1;
  return reshape(call, shape);
}

/// The axis gives way to these.
Shape with_axes(Shape shape, size_t axis, const Shape& lengths) {
  shape.insert(shape.erase(shape.begin() + static_cast<Index>(axis)), lengths.begin(),
               lengths.end());
  return shape;
}

Value unflatten(const Call& call) {
  return reshaped_view(call, with_axes(call.self().shape, call.axis(), call["sizes"].integers()));
}

Value squeeze(const Call& call) {
  Shape shape = call.self().shape;
  for (const Index axis : call["dim"].is_none() || shape.empty() ? counting(0, std::ssize(shape))
                                                                 : call["dim"].integers()) {
    Index& length = shape[checked_axis(axis, shape.size())];
    length = length == 1 ? 0 : length;
  }
  std::erase(shape, 0);
  return reshaped_view(call, shape);
}

Value unsqueeze(const Call& call) {
  Shape shape = call.self().shape;
  const size_t axis = checked_axis(call["dim"].integer(), shape.size() + 1);
  shape.insert(shape.begin() + static_cast<Index>(axis), 1);
  return reshaped_view(call, shape);
}

Value permuted(const Call& call, const Shape& order) {
  return viewed(call, shaped::transposition(call.self().shape, order));
}

Value reversed_axes(const Call& call) {
  Shape order = counting(0, std::ssize(call.self().shape));
  require(call.name == "numpy_T" || order.size() <= 2,
          "shapes do not match: it takes a matrix, and is given {}", shape_text(call.self().shape));
  std::ranges::reverse(order);
  return permuted(call, order);
}

Value transpose(const Call& call) {
  Shape order = counting(0, std::ssize(call.self().shape));
  std::swap(order[call.axis("dim0", -2)], order[call.axis("dim1", -1)]);
  return permuted(call, order);
}

Value movedim(const Call& call) {
  const Shape sources = call["source"].integers();
  const Shape targets = call["destination"].integers();
  require(sources.size() == targets.size(), "its lists of axes differ in length");
  const size_t rank = call.self().rank();
  Shape order(rank, -1);
  for (size_t k = 0; k < sources.size(); ++k) {
    order[checked_axis(targets[k], rank)] = static_cast<Index>(checked_axis(sources[k], rank));
  }
  for (Index axis = 0; axis < std::ssize(order); ++axis) {
    if (const auto open = std::ranges::find(order, -1);
        open != order.end() && std::ranges::count(order, axis) == 0) {
      *open = axis;
    }
  }
  return permuted(call, order);
}

Value expand(const Call& call) {
  const Shape own = call.self().shape;
  Shape shape = call["size"].is<List>() ? call["size"].integers() : call.tensor("size").shape;
  for (size_t back = 1; back <= std::min(shape.size(), own.size()); ++back) {
    Index& length = shape[shape.size() - back];
    length = length == -1 ? own[own.size() - back] : length;
  }
  return viewed(call, shaped::broadcast(own, shape));
}

/// Python's slice(start, end, step).
Selection sliced(const Call& call) {
  const Shape shape = call.self().shape;
  const Index length = shape[call.axis()];
  const auto limit = [&](const char* parameter, Index absent) {
    const Index position = call.integer(parameter, absent);
    return std::clamp<Index>(position < 0 ? position + length : position, 0, length);
  };
  return shaped::along(shape, call.axis(),
                       counting(limit("start", 0), limit("end", length), call.integer("step", 1)));
}

Selection at_position(const Shape& shape, size_t axis, Index position) {
  require(position >= -shape[axis] && position < shape[axis],
          "shapes do not match: axis {} of {} has no position {}", axis, shape_text(shape),
          position);
  const Places positions{position < 0 ? position + shape[axis] : position};
  return {with_axes(shape, axis, {}), shaped::along(shape, axis, positions).places};
}

Selection selected(const Call& call) {
  return at_position(call.self().shape, call.axis(), call["index"].integer());
}

Value narrow(const Call& call) {
  const Shape shape = call.self().shape;
  const auto first = static_cast<Index>(checked_axis(call["start"].integer(), shape[call.axis()]));
  const Index length = std::clamp<Index>(call["length"].integer(), 0, kMostGraphValues);
  return viewed(call, shaped::along(shape, call.axis(), counting(first, first + length)));
}

Value unfold(const Call& call) {
  Shape shape = call.self().shape;
  Shape strides = shaped::strides_of(shape);
  const size_t axis = call.axis();
  const Index size = call["size"].integer();
  const Index step = call["step"].integer();
  shaped::require_moderate({size, step}, 1);
  shape[axis] = size > shape[axis] ? 0 : (shape[axis] - size) / step + 1;
  shape.push_back(size);
  strides.push_back(Index{strides[axis]});
  strides[axis] *= step;
  return viewed(call, shaped::strided(shape, strides));
}

Value parts(const Call& call, const Shape& lengths) {
  const Shape shape = call.self().shape;
  require(lengths.size() <= kMostParts, "it makes over the limit of {} parts", kMostParts);
  std::vector<Value> pieces;
  Index first = 0;
  for (const Index length : lengths) {
    require(length > 0 && length <= shape[call.axis()] - first,
            "shapes do not match: its parts do not fit {}", shape_text(shape));
    const Places positions = counting(first, first + length);
    pieces.push_back(viewed(call, call.name == "unbind"
                                      ? at_position(shape, call.axis(), first)
                                      : shaped::along(shape, call.axis(), positions)));
    first += length;
  }
  require(first == shape[call.axis()], "shapes do not match: its parts have {} entries of {}",
          first, shape[call.axis()]);
  return list_of(std::move(pieces));
}

/// As many parts of one length as fit, and what is left.
Value equal_parts(const Call& call, Index length) {
  shaped::require_moderate({length}, 1);
  const Index whole = call.self().shape[call.axis()];
  Shape lengths(whole / length, length);
  lengths.insert(lengths.end(), whole % length > 0 ? 1 : 0, whole % length);
  return parts(call, lengths);
}

Value split(const Call& call) {
  const Value& sizes = call["split_size"];
  return sizes.is<List>() ? parts(call, sizes.integers()) : equal_parts(call, sizes.integer());
}

Value chunk(const Call& call) {
  const Index count = call["chunks"].integer();
  shaped::require_moderate({count}, 1);
  return equal_parts(call, (call.self().shape[call.axis()] + count - 1) / count);
}

}  // namespace

Value viewed(const Call& call, const Selection& selection) {
  const Variable& base = variable_of(call["self"]);
  Variable view{call.graph.select(base.tensor, selection), base.type, base.memory};
  view.writes_seen = base.writes_seen;
  if (!base.memory->stored) {
    view.places = std::make_shared<const Places>(
        base.places ? shaped::composed({{}, *base.places}, selection).places : selection.places);
  }
  return std::make_shared<Variable>(std::move(view));
}

Value perhaps_viewed(const Value& base, Tensor tensor) {
  const Variable& held = variable_of(base);
  Value view = fresh(std::move(tensor), held.type);
  Memory& memory = *view.variable()->memory;
  memory.stored = held.memory->stored;
  memory.writes = held.memory->writes;
  view.variable()->writes_seen = memory.writes_seen = *memory.writes;
  return view;
}

Tensor overwritten(TensorGraph& graph, const Tensor& x, const Selection& where,
                   const Tensor& values) {
  const Index count = entry_count(values.shape);
  const Places sources = shaped::broadcast(values.shape, where.shape).places;
  Selection merged{x.shape, counting(count, count + entry_count(x.shape))};
  for (size_t k = 0; k < sources.size(); ++k) {
    Index& place = merged.places[where.places[k]];
    require(place >= count || place == sources[k], "it writes to one entry twice");
    place = sources[k];
  }
  return graph.select({values, x}, merged);
}

Operators view_operators() {
  return {
      {"size sym_size len", "self dim", size},
      {"dim", "self", [](const Call& call) { return Value(std::ssize(call.self().shape)); }},
      {"numel sym_numel", "self",
       [](const Call& call) { return Value(entry_count(call.self().shape)); }},
      {"view _unsafe_view reshape", "self size|shape", view, kExact},
      {"view_as reshape_as", "self other",
       [](const Call& call) { return reshape(call, call.tensor("other").shape); }, kExact},
      {"flatten ravel", "self start_dim end_dim", flatten, kExact},
      {"unflatten", "self dim sizes", unflatten, kExact},
      {"squeeze", "self dim", squeeze, kExact},
      {"unsqueeze", "self dim", unsqueeze, kExact},
      {"alias detach data lift_fresh", "self",
       [](const Call& call) { return reshaped_view(call, call.self().shape); }, kByVector | kExact},
      {"contiguous cpu cuda", "self memory_format",
       [](const Call& call) { return perhaps_viewed(call["self"], call.self()); },
       kByVector | kExact},
      {"t numpy_T matrix_H", "self", reversed_axes, kExact},
      {"transpose swapaxes swapdims mT mH", "self dim0|axis0 dim1|axis1", transpose, kExact},
      {"permute", "self dims",
       [](const Call& call) { return permuted(call, call["dims"].integers()); }, kExact},
      {"movedim moveaxis", "self source destination", movedim, kExact},
      {"expand expand_as broadcast_to", "self size|other implicit", expand, kExact},
      {"slice", "self dim start end step",
       [](const Call& call) { return viewed(call, sliced(call)); }, kExact},
      {"select", "self dim index", [](const Call& call) { return viewed(call, selected(call)); },
       kExact},
      {"slice_scatter", "self src dim start end step",
       [](const Call& call) {
         return fresh(overwritten(call.graph, call.self(), sliced(call), call.tensor("src")));
       },
       kPromotes | kExact},
      {"select_scatter", "self src dim index",
       [](const Call& call) {
         return fresh(overwritten(call.graph, call.self(), selected(call), call.tensor("src")));
       },
       kPromotes | kExact},
      {"narrow", "self dim start length", narrow, kExact},
      {"unfold", "self dim|dimension size step", unfold, kExact},
      {"split split_with_sizes unsafe_split", "self split_size|split_sizes dim", split},
      {"chunk unsafe_chunk", "self chunks dim", chunk},
      {"unbind", "self dim", [](const Call& call) { return equal_parts(call, 1); }}};
}

}  // namespace kinkbound::io::aten
