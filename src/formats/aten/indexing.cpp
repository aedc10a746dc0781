// Operators that copy entries to places that do not depend on the input.
#include <algorithm>

#include "formats/aten/operators.hpp"
#include "formats/containers/file.hpp"
#include "lower/windows.hpp"

namespace kinkbound::io::aten {
namespace {

Value copied(const Call& call, Selection selection) {
  return fresh(call.graph.select(call.self(), std::move(selection)));
}

Places positions_in(const Value& indices, Index length) {
  require(indices.type() == Type::integer, "its indices are no constant integers");
  const Tensor numbers = indices.tensor();
  Places positions;
  for (const double number : numbers.constants()) {
    positions.push_back(shaped::checked_position(Value(number).integer(), length));
  }
  return positions;
}

/// The offsets that one index adds to a place. A mask covers as many axes as it has.
Selection index_offsets(const Value& index, const Shape& shape, size_t& axis) {
  const bool is_mask = index.type() == Type::boolean;
  const Tensor numbers = index.tensor();
  const size_t covered = is_mask ? numbers.rank() : 1;
  require(
      covered > 0 && axis + covered <= shape.size() &&
          (!is_mask || std::ranges::equal(numbers.shape, std::span(shape).subspan(axis, covered))),
      "shapes do not match: its indices do not fit {}", shape_text(shape));
  Selection offsets{numbers.shape, is_mask ? Places() : positions_in(index, shape[axis])};
  for (Index place = 0; is_mask && place < entry_count(numbers.shape); ++place) {
    if (numbers.constants()[place] != 0) {
      offsets.places.push_back(place);
    }
  }
  offsets.shape = is_mask ? Shape{std::ssize(offsets.places)} : offsets.shape;
  axis += covered;
  const Index stride = shaped::strides_of(shape)[axis - 1];
  std::ranges::for_each(offsets.places, [&](Index& place) { place *= stride; });
  return offsets;
}

Selection sum_of_offsets(const Selection& first, const Selection& second) {
  const Shape shape = shaped::broadcast_shape(first.shape, second.shape);
  Selection sum = shaped::composed(first, shaped::broadcast(first.shape, shape));
  const Places other = shaped::composed(second, shaped::broadcast(second.shape, shape)).places;
  std::ranges::transform(sum.places, other, sum.places.begin(), std::plus());
  return sum;
}

/// NumPy's advanced indexing. The axes of the indices come first unless those are side by side.
Selection indexed(const Shape& shape, const std::vector<Value>& indices) {
  const Shape strides = shaped::strides_of(shape);
  Selection picks{{}, {0}};
  Shape lengths;
  Shape steps;
  std::optional<Index> before;
  size_t axis = 0;
  for (size_t k = 0; k < indices.size() || axis < shape.size(); ++k) {
    if (k < indices.size() && !indices[k].is_none()) {
      picks = sum_of_offsets(picks, index_offsets(indices[k], shape, axis));
      before =
          before.value_or(std::ssize(lengths)) == std::ssize(lengths) ? std::ssize(lengths) : 0;
    } else {
      require(axis < shape.size(), "shapes do not match: {} has too few axes", shape_text(shape));
      lengths.push_back(shape[axis]);
      steps.push_back(strides[axis++]);
    }
  }
  const Index first = before.value_or(0);
  const size_t count = picks.shape.size();
  picks.shape.insert(picks.shape.end(), std::ssize(lengths) - first, 1);
  lengths.insert(lengths.begin() + first, count, 1);
  steps.insert(steps.begin() + first, count, 0);
  return sum_of_offsets(shaped::strided(lengths, steps), picks);
}

Value index_put(const Call& call) {
  require(!call.flag("accumulate"), "it is read without accumulate");
  const Selection where = indexed(call.self().shape, call["indices"].items());
  return fresh(overwritten(call.graph, call.self(), where, call.tensor("values")));
}

Value index_select(const Call& call) {
  const Shape shape = call.self().shape;
  return copied(call,
                shaped::along(shape, call.axis(), positions_in(call["index"], shape[call.axis()])));
}

Value gather(const Call& call) {
  const Shape shape = call.self().shape;
  const Places positions = positions_in(call["index"], shape[call.axis()]);
  return copied(call,
                shaped::gathered(shape, call.axis(), {call.tensor("index").shape, positions}));
}

/// Where the constant `condition` holds it is `first`, and elsewhere `second`.
Value chosen(TensorGraph& graph, const Tensor& condition, const Tensor& first,
             const Tensor& second) {
  const Shape shape =
      shaped::broadcast_shape(condition.shape, shaped::broadcast_shape(first.shape, second.shape));
  const Tensor holds = graph.select(condition, shaped::broadcast(condition.shape, shape));
  Selection selection = shaped::broadcast(first.shape, shape);
  const Places others = shaped::broadcast(second.shape, shape).places;
  const Index count = entry_count(first.shape);
  for (size_t k = 0; k < others.size(); ++k) {
    selection.places[k] = holds.constants()[k] != 0 ? selection.places[k] : count + others[k];
  }
  return fresh(graph.select({first, second}, selection));
}

Value masked_fill(const Call& call) {
  const Tensor kept = call.graph.map(call.tensor("mask"), [](double set) { return set == 0; });
  return chosen(call.graph, kept, call.self(), call.tensor("value"));
}

Value triangle(const Call& call) {
  return copied(
      call, shaped::triangle(call.self().shape, call.integer("diagonal", 0), call.name == "triu"));
}

Value joined(const Call& call) {
  std::vector<Tensor> parts;
  Index axis = call.integer("dim", 0);
  for (const Value& item : call["self"].items()) {
    Shape shape = item.tensor().shape;
    if (call.name == "stack") {
      shape.insert(shape.begin() + static_cast<Index>(checked_axis(axis, shape.size() + 1)), 1);
    } else if (call.name == "vstack" && shape.size() == 1) {
      shape.insert(shape.begin(), 1);
    } else if (call.name == "hstack" && shape.size() > 1) {
      axis = 1;
    }
    parts.push_back(reshaped(item.tensor(), shape));
  }
  return fresh(call.graph.concatenate(parts, axis));
}

/// `move` changes the list of positions along each of the axes.
template <typename Move>
Selection rearranged(const Shape& shape, const Shape& axes, const Move& move) {
  std::vector<Places> positions = shaped::whole_axes(shape);
  for (size_t k = 0; k < axes.size(); ++k) {
    move(positions[checked_axis(axes[k], shape.size())], k);
  }
  return shaped::along_last(shape, positions);
}

Value flip(const Call& call) {
  return copied(call, rearranged(call.self().shape, call["dims"].integers(),
                                 [](Places& line, size_t) { std::ranges::reverse(line); }));
}

Value roll(const Call& call) {
  const Shape shape = call.self().shape;
  const Shape shifts = call["shifts"].integers();
  const Shape axes = call["dims"].integers();
  require(shifts.size() == std::max<size_t>(axes.size(), 1), "it needs one shift for each axis");
  const auto turn = [&](Places& line, size_t k) {
    const Index length = std::ssize(line);
    std::rotate(line.begin(), line.end() - (shifts[k] % length + length) % length, line.end());
  };
  return copied(call, {shape, axes.empty() ? rearranged({entry_count(shape)}, {0}, turn).places
                                           : rearranged(shape, axes, turn).places});
}

Value repeat(const Call& call) {
  Shape own = call.self().shape;
  Shape counts = call["repeats"].integers();
  shaped::require_moderate(counts, 1);
  counts.insert(counts.begin(), std::max(own.size(), counts.size()) - counts.size(), 1);
  own.insert(own.begin(), counts.size() - own.size(), 1);
  return copied(call, shaped::tiled(own, counts));
}

Value repeat_interleave(const Call& call) {
  const Shape own = call.self().shape;
  const Shape shape = call["dim"].is_none() ? Shape{entry_count(own)} : own;
  const Index count = call["repeats"].integer();
  shaped::require_moderate({count}, 1);
  return copied(call, rearranged(shape, {call.integer("dim", 0)}, [&](Places& line, size_t) {
                  line = counting(0, std::ssize(line) * count);
                  std::ranges::for_each(line, [&](Index& position) { position /= count; });
                }));
}

Value pixel_shuffle(const Call& call) {
  return copied(call, shaped::pixel_blocks(call.self().shape, call["factor"].integer(),
                                           call.name == "pixel_shuffle", true));
}

shaped::Padding padding_of(std::string_view mode) {
  using enum shaped::Padding;
  if (mode.starts_with("constant") || mode.starts_with("replicat")) {
    return mode.starts_with("constant") ? constant : edge;
  }
  require(mode.starts_with("reflect") || mode.starts_with("circular"), "its mode {} is not known",
          in_quotes(mode));
  return mode.starts_with("reflect") ? reflect : wrap;
}

/// The amounts go in pairs, from the last axis backward.
Value pad(const Call& call) {
  Tensor x = call.self();
  const shaped::Padding mode =
      padding_of(call.name == "pad" ? call.text("mode", "constant") : std::string(call.name));
  const bool wraps = mode == shaped::Padding::wrap;
  const Shape amounts = call["pad"].integers();
  require(amounts.size() % 2 == 0 && amounts.size() <= 2 * x.rank(),
          "shapes do not match: its amounts do not fit {}", shape_text(x.shape));
  shaped::require_moderate(amounts, wraps ? 0 : -(1 << 20));
  const double fill = call.number("value", 0);
  std::vector<Places> positions;
  for (size_t k = 0; k < amounts.size() / 2; ++k) {
    const size_t axis = x.rank() - 1 - k;
    require((!wraps && mode != shaped::Padding::reflect) ||
                std::max(amounts[2 * k], amounts[2 * k + 1]) < x.shape[axis] + (wraps ? 1 : 0),
            "shapes do not match: its padding does not fit a length of {}", x.shape[axis]);
    Places line = counting(-amounts[2 * k], x.shape[axis] + amounts[2 * k + 1]);
    for (Index& position : line) {
      position = shaped::padded_position(mode, position, x.shape[axis]);
    }
    if (call.graph.style().pads_axis_by_axis && fill == 0) {
      x = call.graph.select(x, shaped::along(x.shape, axis, line));
    } else {
      positions.insert(positions.begin(), std::move(line));
    }
  }
  Selection selection = shaped::along_last(x.shape, positions);
  std::ranges::replace(selection.places, -1, entry_count(x.shape));
  return fresh(call.graph.select({x, scalar(fill)}, selection));
}

}  // namespace

Operators indexing_operators() {
  constexpr unsigned kCopies = kPromotes | kExact;
  return {
      {"index _unsafe_index", "self indices",
       [](const Call& call) {
         return copied(call, indexed(call.self().shape, call["indices"].items()));
       },
       kCopies},
      {"index_put _index_put_impl", "self indices values accumulate unsafe", index_put, kCopies},
      {"index_select", "self dim index", index_select, kCopies},
      {"gather", "self dim index sparse_grad", gather, kCopies},
      {"where", "condition self other",
       [](const Call& call) {
         return chosen(call.graph, call.tensor("condition"), call.self(), call.tensor("other"));
       },
       kCopies},
      {"masked_fill", "self mask value", masked_fill, kCopies},
      {"tril triu", "self diagonal", triangle, kCopies},
      {"cat concat concatenate stack hstack vstack", "self|tensors dim", joined, kCopies},
      {"flip", "self dims", flip, kCopies},
      {"roll", "self shifts dims", roll, kCopies},
      {"repeat tile", "self repeats|dims", repeat, kCopies},
      {"repeat_interleave", "self repeats dim output_size", repeat_interleave, kCopies},
      {"pixel_shuffle pixel_unshuffle", "self factor|upscale_factor|downscale_factor",
       pixel_shuffle, kCopies},
      {"pad", "self pad mode value", pad, kCopies},
      {"constant_pad_nd", "self pad value", pad, kCopies},
      {"reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d "
       "replication_pad2d replication_pad3d circular_pad",
       "self pad|padding", pad, kCopies}};
}

}  // namespace kinkbound::io::aten
