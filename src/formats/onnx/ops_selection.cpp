// Operators that drop, repeat or pad elements.
#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "base/require.hpp"
#include "formats/onnx/axes.hpp"
#include "formats/onnx/operators.hpp"

namespace kinkbound::io {
namespace {

Shape sliced_positions(Index length, Index start, Index end, Index step) {
  require(step != 0, "a step is 0");
  require(step > 0 || end < std::numeric_limits<std::int32_t>::max(),
          "runtimes disagree on a backward slice that ends at the largest integer: use the least");
  if (length == 0) {
    return {};
  }
  const Index last = step > 0 ? length : length - 1;
  start = std::clamp<Index>(start < 0 ? start + length : start, 0, last);
  end = std::clamp<Index>(end < 0 ? end + length : end, step > 0 ? 0 : -1, last);
  const Index distance = step > 0 ? end - start : start - end;
  return progression(distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0, start, step);
}

Tensor read_slice(Node& node) {
  const Tensor& tensor = node.input(0);
  const auto given_starts = input_or_attribute(node, 1, "starts");
  require(given_starts.has_value(), "its 'starts' are missing");
  const Shape starts = given_starts.value_or(Shape());
  const Shape ends = input_or_attribute(node, 2, "ends").value_or(Shape());
  const Shape axes = checked_axes(
      input_or_attribute(node, 3, "axes").value_or(progression(std::ssize(starts))), tensor.rank());
  const Shape steps = node.has_input(4) ? node.constant_integers(4) : Shape(starts.size(), 1);
  require(starts.size() == axes.size() && ends.size() == axes.size() && steps.size() == axes.size(),
          "its starts, ends, axes and steps differ in length");
  Picks picks = whole_axes(tensor.shape);
  for (size_t i = 0; i < axes.size(); ++i) {
    picks[axes[i]] = sliced_positions(tensor.shape[axes[i]], starts[i], ends[i], steps[i]);
  }
  return picked(tensor, picks);
}

Shape split_lengths(Node& node, Index length) {
  const auto parts = static_cast<Index>(node.output_count());
  require(std::cmp_less_equal(parts, kAnyInputs), "it has {} outputs, over the limit of {}", parts,
          kAnyInputs);
  const std::optional<Index> counted = node.integer("num_outputs");
  require(counted.value_or(parts) == parts, "its 'num_outputs' is not its number of outputs");
  Shape lengths = input_or_attribute(node, 1, "split").value_or(Shape());
  if (lengths.empty()) {
    lengths.assign(parts, (length + parts - 1) / parts);
    if (counted) {
      lengths.back() = length - (parts - 1) * lengths[0];
    }
  }
  const auto fits = [&](Index part) { return 0 <= part && part <= length; };
  require(std::ssize(lengths) == parts && std::ranges::all_of(lengths, fits) &&
              std::reduce(lengths.begin(), lengths.end()) == length,
          "it cannot split an axis of length {} into these {} parts", length, parts);
  return lengths;
}

Tensor read_split(Node& node) {
  const Tensor& tensor = node.input(0);
  const Index axis = checked_axis(node.integer("axis").value_or(0), tensor.rank());
  const Shape lengths = split_lengths(node, tensor.shape[axis]);
  const auto part = lengths.begin() + static_cast<Index>(node.output_index());
  const Shape strides = strides_of(tensor.shape);
  Shape shape = tensor.shape;
  shape[axis] = *part;
  return strided(tensor, shape, strides, std::reduce(lengths.begin(), part) * strides[axis]);
}

Index checked_position(Index position, Index length) {
  require(-length <= position && position < length, "index {} is outside an axis of length {}",
          position, length);
  return position < 0 ? position + length : position;
}

Tensor read_gather(Node& node) {
  const Tensor& tensor = node.input(0);
  const Index axis = checked_axis(node.integer("axis").value_or(0), tensor.rank());
  Picks picks = whole_axes(tensor.shape);
  picks[axis] = node.constant_integers(1);
  for (Index& position : picks[axis]) {
    position = checked_position(position, tensor.shape[axis]);
  }
  Shape shape = tensor.shape;
  const Shape& inserted = node.input(1).shape;
  shape.insert(shape.erase(shape.begin() + axis), inserted.begin(), inserted.end());
  return reshaped(picked(tensor, picks), shape);
}

// For each of the indices, the row-major place in the first input that it names.
std::vector<Index> indexed_elements(Node& node) {
  const Tensor& tensor = node.input(0);
  const Index axis = checked_axis(node.integer("axis").value_or(0), tensor.rank());
  const Shape positions = node.constant_integers(1);
  const Shape& shape = node.input(1).shape;
  bool fits = shape.size() == tensor.shape.size();
  for (Index i = 0; fits && i < tensor.rank(); ++i) {
    fits = i == axis || shape[i] <= tensor.shape[i];
  }
  require(fits, "the shapes {} and {} do not match", shape_text(tensor.shape), shape_text(shape));
  Shape strides = strides_of(tensor.shape);
  const Index stride = std::exchange(strides[axis], 0);
  std::vector<Index> sources = strided_indices(shape, strides);
  for (size_t i = 0; i < sources.size(); ++i) {
    sources[i] += checked_position(positions[i], tensor.shape[axis]) * stride;
  }
  return sources;
}

Tensor read_gather_elements(Node& node) {
  const Tensor& tensor = node.input(0);
  return mapped(LinearMap::selection(indexed_elements(node), tensor.size()), tensor,
                node.input(1).shape);
}

Tensor read_scatter_elements(Node& node) {
  const Tensor& tensor = node.input(0);
  const Tensor& updates = node.input(2);
  require(node.text("reduction").value_or("none") == "none", "its 'reduction' is not read");
  require(updates.shape == node.input(1).shape, "the shapes {} and {} do not match",
          shape_text(node.input(1).shape), shape_text(updates.shape));
  std::vector<Index> kept = progression(tensor.size());
  std::vector<Index> taken(tensor.size(), -1);
  Index source = 0;
  for (const Index target : indexed_elements(node)) {
    require(std::exchange(kept[target], -1) >= 0, "runtimes disagree on an index that is repeated");
    taken[target] = source++;
  }
  return added(mapped(LinearMap::selection(kept, tensor.size()), tensor, tensor.shape),
               mapped(LinearMap::selection(taken, updates.size()), updates, tensor.shape));
}

Tensor read_compress(Node& node) {
  const std::optional<Index> given = node.integer("axis");
  const Tensor tensor = given ? node.input(0) : reshaped(node.input(0), {node.input(0).size()});
  const Index axis = checked_axis(given.value_or(0), tensor.rank());
  const Tensor& wanted = node.constant(1);
  Picks picks = whole_axes(tensor.shape);
  std::erase_if(picks[axis],
                [&](Index i) { return i >= wanted.size() || wanted.values()[i] == 0; });
  return picked(tensor, picks);
}

Tensor read_triangle(Node& node) {
  const Tensor& tensor = node.input(0);
  require(tensor.rank() >= 2, "the shape {} holds no matrices", shape_text(tensor.shape));
  const double above = node.has_input(1) ? node.constant_number(1) : 0;
  const bool upper = node.integer("upper").value_or(1) != 0;
  const Index columns = tensor.shape.back();
  std::vector<Index> sources = progression(tensor.size());
  for (Index& source : sources) {
    const Index row = source / columns % tensor.shape[tensor.rank() - 2];
    const auto diagonal = static_cast<double>(source % columns - row);
    source = (upper ? diagonal >= above : diagonal <= above) ? source : -1;
  }
  return mapped(LinearMap::selection(sources, tensor.size()), tensor, tensor.shape);
}

// The last axis of the indices holds positions along the first axes that follow the shared ones.
Tensor read_gather_nd(Node& node) {
  const Tensor& tensor = node.input(0);
  const Shape positions = node.constant_integers(1);
  const Index shared = node.integer("batch_dims").value_or(0);
  Shape shape = node.input(1).shape;
  require(0 <= shared && shared < std::ssize(shape) && shape.back() >= 1 &&
              shared + shape.back() <= tensor.rank() &&
              std::equal(shape.begin(), shape.begin() + shared, tensor.shape.begin()),
          "the shapes {} and {} do not match, with 'batch_dims' {}", shape_text(tensor.shape),
          shape_text(shape), shared);
  const Index depth = shape.back();
  shape.pop_back();
  const Index per_batch = element_count(std::span(shape).subspan(shared));
  const std::span<const Index> lengths = tensor.shape;
  Shape slices(element_count(shape));
  for (Index i = 0; i < std::ssize(slices); ++i) {
    slices[i] = i / per_batch;
    for (Index k = 0; k < depth; ++k) {
      const Index length = lengths[shared + k];
      slices[i] = slices[i] * length + checked_position(positions[i * depth + k], length);
    }
  }
  const auto rest = lengths.subspan(shared + depth);
  shape.insert(shape.end(), rest.begin(), rest.end());
  const Tensor rows =
      reshaped(tensor, {element_count(lengths.first(shared + depth)), element_count(rest)});
  return reshaped(picked(rows, {slices, progression(rows.shape[1])}), shape);
}

// Exporters write an assignment to a slice as this.
Tensor read_scatter_nd(Node& node) {
  const Tensor& tensor = node.input(0);
  const Tensor& updates = node.input(2);
  const Shape positions = node.constant_integers(1);
  require(node.text("reduction").value_or("none") == "none", "its 'reduction' is not read");
  Shape shape = node.input(1).shape;
  require(!shape.empty() && shape.back() >= 1 && shape.back() <= tensor.rank(),
          "the shapes {} and {} do not match", shape_text(tensor.shape), shape_text(shape));
  const Index depth = shape.back();
  const Shape strides = strides_of(tensor.shape);
  const Index run = strides[depth - 1];
  shape.pop_back();
  shape.insert(shape.end(), tensor.shape.begin() + depth, tensor.shape.end());
  require(updates.shape == shape, "its updates have the shape {}, not {}",
          shape_text(updates.shape), shape_text(shape));
  Shape kept = progression(tensor.size());
  Shape written(tensor.size(), -1);
  for (Index source = 0; source < updates.size(); ++source) {
    Index target = source % run;
    for (Index k = 0; k < depth; ++k) {
      target += checked_position(positions[source / run * depth + k], tensor.shape[k]) * strides[k];
    }
    require(std::exchange(kept[target], -1) >= 0, "it writes to one place twice");
    written[target] = source;
  }
  return added(mapped(LinearMap::selection(kept, tensor.size()), tensor, tensor.shape),
               mapped(LinearMap::selection(written, updates.size()), updates, tensor.shape));
}

Tensor read_expand(Node& node) {
  const Shape wanted = node.constant_integers(1);
  element_count(wanted);
  return broadcast(node.input(0), broadcast_shape(node.input(0).shape, wanted));
}

Tensor read_tile(Node& node) {
  const Tensor& tensor = node.input(0);
  const Shape repeats = node.constant_integers(1);
  require(repeats.size() == tensor.shape.size(), "it has {} repeats for the shape {}",
          repeats.size(), shape_text(tensor.shape));
  Shape shape;
  for (size_t axis = 0; axis < repeats.size(); ++axis) {
    shape.push_back(element_count(Shape{repeats[axis], tensor.shape[axis]}));
  }
  element_count(shape);
  Picks picks = whole_axes(shape);
  for (size_t axis = 0; axis < repeats.size(); ++axis) {
    for (Index& position : picks[axis]) {
      position %= tensor.shape[axis];
    }
  }
  return picked(tensor, picks);
}

// Where a position that may lie outside 0 to length - 1 takes its value from.
Index padding_source(std::string_view mode, Index position, Index length) {
  if (0 <= position && position < length) {
    return position;
  }
  if (mode == "constant") {
    return -1;
  }
  require(length >= (mode == "reflect" ? 2 : 1), "an axis of length {} is too short to pad by {}",
          length, mode);
  if (mode == "edge") {
    return position < 0 ? 0 : length - 1;
  }
  const Index period = mode == "wrap" ? length : 2 * (length - 1);
  const Index phase = (position % period + period) % period;
  return phase < length ? phase : period - phase;
}

// Negative pads crop first, and the others then pad what is left.
Shape padded_positions(std::string_view mode, Index length, Index before, Index after) {
  const Index first = -std::min<Index>(before, 0);
  const Index kept = length - first + std::min<Index>(after, 0);
  require(kept >= 0, "its pads remove more than an axis of length {} holds", length);
  Shape positions = progression(length + before + after, -std::max<Index>(before, 0));
  for (Index& position : positions) {
    const Index source = padding_source(mode, position, kept);
    position = source < 0 ? -1 : first + source;
  }
  return positions;
}

Tensor read_pad(Node& node) {
  const Tensor& tensor = node.input(0);
  const std::string mode = node.text("mode").value_or("constant");
  require(mode == "constant" || mode == "reflect" || mode == "edge" || mode == "wrap",
          "its 'mode' is none of constant, reflect, edge and wrap");
  const Shape pads = input_or_attribute(node, 1, "pads").value_or(Shape());
  const Shape axes = node.has_input(3) ? checked_axes(node.constant_integers(3), tensor.rank())
                                       : progression(tensor.rank());
  require(pads.size() == 2 * axes.size(), "it has {} pads for {} axes", pads.size(), axes.size());
  for (const Index pad : pads) {
    require(-kMaxElements <= pad && pad <= kMaxElements, "a pad of {} is over the limit of {}", pad,
            kMaxElements);
  }
  Shape shape = tensor.shape;
  for (size_t i = 0; i < axes.size(); ++i) {
    shape[axes[i]] += pads[i] + pads[axes.size() + i];
  }
  element_count(shape);
  Picks picks = whole_axes(tensor.shape);
  for (size_t i = 0; i < axes.size(); ++i) {
    picks[axes[i]] = padded_positions(mode, tensor.shape[axes[i]], pads[i], pads[axes.size() + i]);
  }

  const Tensor fill = node.has_input(2) ? node.input(2) : scalar(node.real("value").value_or(0));
  require(fill.size() == 1, "its padding value has the shape {}", shape_text(fill.shape));
  std::vector<Index> filled = picked_indices(tensor.shape, picks);
  for (Index& source : filled) {
    source = source < 0 ? 0 : -1;
  }
  return added(picked(tensor, picks), mapped(LinearMap::selection(filled, 1), fill, shape));
}

/// DepthToSpace and SpaceToDepth, which undo each other.
struct PixelBlocks {
  Index side;
  bool channels_outermost;
};

PixelBlocks pixel_blocks(Node& node) {
  require(node.input(0).rank() == 4, "the shape {} is not batch, channels, height and width",
          shape_text(node.input(0).shape));
  const Index side = node.integer("blocksize").value_or(0);
  require(1 <= side && side <= kMaxElements, "its 'blocksize' is missing or out of range");
  const std::string mode = node.text("mode").value_or("DCR");
  require(mode == "DCR" || mode == "CRD", "its 'mode' is neither DCR nor CRD");
  return {side, mode == "CRD"};
}

Tensor read_depth_to_space(Node& node) {
  const auto [side, channels_outermost] = pixel_blocks(node);
  const Tensor& tensor = node.input(0);
  const Shape& old = tensor.shape;
  const Index channels = old[1] / (side * side);
  return reshaped(channels_outermost
                      ? permuted(reshaped(tensor, {old[0], channels, side, side, old[2], old[3]}),
                                 {0, 1, 4, 2, 5, 3})
                      : permuted(reshaped(tensor, {old[0], side, side, channels, old[2], old[3]}),
                                 {0, 3, 4, 1, 5, 2}),
                  {old[0], channels, old[2] * side, old[3] * side});
}

Tensor read_space_to_depth(Node& node) {
  const auto [side, channels_outermost] = pixel_blocks(node);
  const Shape& old = node.input(0).shape;
  const Index height = old[2] / side;
  const Index width = old[3] / side;
  const Tensor blocks = reshaped(node.input(0), {old[0], old[1], height, side, width, side});
  return reshaped(
      permuted(blocks, channels_outermost ? Shape{0, 1, 3, 5, 2, 4} : Shape{0, 3, 5, 1, 2, 4}),
      {old[0], old[1] * side * side, height, width});
}

}  // namespace

std::span<const Operator> selection_operators() {
  static constexpr Operator kTable[] = {{"Slice", Role::affine, 5, read_slice},
                                        {"Split", Role::affine, 2, read_split},
                                        {"Gather", Role::affine, 2, read_gather},
                                        {"GatherElements", Role::affine, 2, read_gather_elements},
                                        {"GatherND", Role::affine, 2, read_gather_nd},
                                        {"ScatterND", Role::affine, 3, read_scatter_nd},
                                        {"ScatterElements", Role::affine, 3, read_scatter_elements},
                                        {"Compress", Role::affine, 2, read_compress},
                                        {"Trilu", Role::affine, 2, read_triangle},
                                        {"Expand", Role::affine, 2, read_expand},
                                        {"Tile", Role::affine, 2, read_tile},
                                        {"Pad", Role::affine, 4, read_pad},
                                        {"DepthToSpace", Role::affine, 1, read_depth_to_space},
                                        {"SpaceToDepth", Role::affine, 1, read_space_to_depth}};
  return kTable;
}

}  // namespace kinkbound::io
