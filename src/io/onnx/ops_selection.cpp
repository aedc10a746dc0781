// Operators that drop, repeat or pad elements.
#include <algorithm>
#include <limits>

#include "base/require.hpp"
#include "io/onnx/axes.hpp"
#include "io/onnx/operators.hpp"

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

Tensor read_gather(Node& node) {
  const Tensor& tensor = node.input(0);
  const Index axis = checked_axis(node.integer("axis").value_or(0), tensor.rank());
  const Index length = tensor.shape[axis];
  Picks picks = whole_axes(tensor.shape);
  picks[axis] = node.constant_integers(1);
  for (Index& position : picks[axis]) {
    require(-length <= position && position < length, "index {} is outside an axis of length {}",
            position, length);
    position += position < 0 ? length : 0;
  }
  Shape shape = tensor.shape;
  const Shape& inserted = node.input(1).shape;
  shape.insert(shape.erase(shape.begin() + axis), inserted.begin(), inserted.end());
  return reshaped(picked(tensor, picks), shape);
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
  return reshaped(
      channels_outermost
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
                                        {"Gather", Role::affine, 2, read_gather},
                                        {"Expand", Role::affine, 2, read_expand},
                                        {"Tile", Role::affine, 2, read_tile},
                                        {"Pad", Role::affine, 4, read_pad},
                                        {"DepthToSpace", Role::affine, 1, read_depth_to_space},
                                        {"SpaceToDepth", Role::affine, 1, read_space_to_depth}};
  return kTable;
}

}  // namespace kinkbound::io
