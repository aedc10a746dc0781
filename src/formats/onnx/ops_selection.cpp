// Operators that drop, repeat or pad elements.
#include <algorithm>
#include <limits>
#include <map>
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
  Places positions = counting(0, distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0);
  std::ranges::for_each(positions, [&](Index& position) { position = start + position * step; });
  return positions;
}

Tensor read_slice(Node& node) {
  const Tensor& tensor = node.input(0);
  const auto given_starts = input_or_attribute(node, 1, "starts");
  require(given_starts.has_value(), "its 'starts' are missing");
  const Shape starts = given_starts.value_or(Shape());
  const Shape ends = input_or_attribute(node, 2, "ends").value_or(Shape());
  const Shape axes = checked_axes(
      input_or_attribute(node, 3, "axes").value_or(counting(0, std::ssize(starts))), tensor.rank());
  const Shape steps = node.has_input(4) ? node.constant_integers(4) : Shape(starts.size(), 1);
  require(starts.size() == axes.size() && ends.size() == axes.size() && steps.size() == axes.size(),
          "its starts, ends, axes and steps differ in length");
  std::vector<Places> picks = shaped::whole_axes(tensor.shape);
  for (size_t i = 0; i < axes.size(); ++i) {
    picks[axes[i]] = sliced_positions(tensor.shape[axes[i]], starts[i], ends[i], steps[i]);
  }
  return node.selected(shaped::along_last(tensor.shape, picks));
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
  const Index first = std::reduce(lengths.begin(), part);
  return node.selected(shaped::along(tensor.shape, axis, counting(first, first + *part)));
}

Tensor read_gather(Node& node) {
  const Tensor& tensor = node.input(0);
  const Index axis = checked_axis(node.integer("axis").value_or(0), tensor.rank());
  Places positions = node.constant_integers(1);
  for (Index& position : positions) {
    position = shaped::checked_position(position, tensor.shape[axis]);
  }
  Shape shape = tensor.shape;
  const Shape& inserted = node.input(1).shape;
  shape.insert(shape.erase(shape.begin() + axis), inserted.begin(), inserted.end());
  return reshaped(node.selected(shaped::along(tensor.shape, axis, positions)), shape);
}

shaped::Selection indexed_elements(Node& node) {
  const Tensor& tensor = node.input(0);
  return shaped::gathered(tensor.shape,
                          checked_axis(node.integer("axis").value_or(0), tensor.rank()),
                          {node.input(1).shape, node.constant_integers(1)});
}

Tensor read_gather_elements(Node& node) { return node.selected(indexed_elements(node)); }

// The first input, with the third at those places.
Tensor scattered(Node& node, const shaped::Selection& targets) {
  const Tensor& tensor = node.input(0);
  const Tensor& updates = node.input(2);
  require(node.text("reduction").value_or("none") == "none", "its 'reduction' is not read");
  require(updates.shape == targets.shape, "its updates have the shape {}, not {}",
          shape_text(updates.shape), shape_text(targets.shape));
  const Index count = tensor.size();
  shaped::Selection merged{tensor.shape, counting(0, count)};
  Index source = count;
  for (const Index target : targets.places) {
    require(std::exchange(merged.places[target], source++) < count,
            "runtimes disagree where it writes to one place twice");
  }
  return node.result(node.graph().select({tensor, updates}, merged));
}

Tensor read_scatter_elements(Node& node) { return scattered(node, indexed_elements(node)); }

Tensor read_compress(Node& node) {
  const std::optional<Index> given = node.integer("axis");
  const Shape shape = given ? node.input(0).shape : Shape{node.input(0).size()};
  const Index axis = checked_axis(given.value_or(0), std::ssize(shape));
  const std::span<const double> wanted = node.constant(1).constants();
  Places positions = counting(0, shape[axis]);
  std::erase_if(positions, [&](Index i) { return i >= std::ssize(wanted) || wanted[i] == 0; });
  return node.selected(shaped::along(shape, axis, positions));
}

Tensor read_triangle(Node& node) {
  const Shape above = node.has_input(1) ? node.constant_integers(1) : Shape{0};
  require(above.size() == 1, "it takes one diagonal, but has {}", above.size());
  return node.selected(
      shaped::triangle(node.input(0).shape, above[0], node.integer("upper").value_or(1) != 0));
}

// The last axis of the indices holds positions along the first axes that follow the shared ones.
shaped::Selection indexed_slices(Node& node, Index shared) {
  const Tensor& tensor = node.input(0);
  const Shape positions = node.constant_integers(1);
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
      slices[i] = slices[i] * length + shaped::checked_position(positions[i * depth + k], length);
    }
  }
  const auto rest = lengths.subspan(shared + depth);
  shape.insert(shape.end(), rest.begin(), rest.end());
  const Shape rows{element_count(lengths.first(shared + depth)), element_count(rest)};
  return {shape, shaped::along(rows, 0, slices).places};
}

Tensor read_gather_nd(Node& node) {
  return node.selected(indexed_slices(node, node.integer("batch_dims").value_or(0)));
}

// Exporters write an assignment to a slice as this.
Tensor read_scatter_nd(Node& node) { return scattered(node, indexed_slices(node, 0)); }

Tensor read_expand(Node& node) {
  const Shape wanted = node.constant_integers(1);
  element_count(wanted);
  return node.result(
      node.graph().widened(node.input(0), broadcast_shape(node.input(0).shape, wanted)));
}

Tensor read_tile(Node& node) {
  const Tensor& tensor = node.input(0);
  const Shape repeats = node.constant_integers(1);
  require(repeats.size() == tensor.shape.size(), "it has {} repeats for the shape {}",
          repeats.size(), shape_text(tensor.shape));
  return node.selected(shaped::tiled(tensor.shape, repeats));
}

// Negative pads crop first, and the others then pad what is left.
Shape padded_positions(shaped::Padding mode, Index length, Index before, Index after) {
  const Index first = -std::min<Index>(before, 0);
  const Index kept = length - first + std::min<Index>(after, 0);
  require(kept >= 0, "its pads remove more than an axis of length {} holds", length);
  Places positions = counting(-std::max<Index>(before, 0), kept + std::max<Index>(after, 0));
  for (Index& position : positions) {
    const Index source = shaped::padded_position(mode, position, kept);
    position = source < 0 ? -1 : first + source;
  }
  return positions;
}

Tensor read_pad(Node& node) {
  const Tensor& tensor = node.input(0);
  using enum shaped::Padding;
  static const std::map<std::string, shaped::Padding> modes{
      {"constant", constant}, {"edge", edge}, {"reflect", reflect}, {"wrap", wrap}};
  const auto mode = modes.find(node.text("mode").value_or("constant"));
  require(mode != modes.end(), "its 'mode' is none of constant, reflect, edge and wrap");
  const Shape pads = input_or_attribute(node, 1, "pads").value_or(Shape());
  const Shape axes = node.has_input(3) ? checked_axes(node.constant_integers(3), tensor.rank())
                                       : counting(0, tensor.rank());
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
  std::vector<Places> picks = shaped::whole_axes(tensor.shape);
  for (size_t i = 0; i < axes.size(); ++i) {
    picks[axes[i]] =
        padded_positions(mode->second, tensor.shape[axes[i]], pads[i], pads[axes.size() + i]);
  }

  const Tensor fill = node.has_input(2) ? node.input(2) : scalar(node.real("value").value_or(0));
  require(fill.size() == 1, "its padding value has the shape {}", shape_text(fill.shape));
  shaped::Selection selection = shaped::along_last(tensor.shape, picks);
  std::ranges::replace(selection.places, -1, tensor.size());
  return node.result(node.graph().select({tensor, fill}, selection));
}

Tensor read_pixel_blocks(Node& node) {
  require(node.input(0).rank() == 4, "the shape {} is not batch, channels, height and width",
          shape_text(node.input(0).shape));
  const Index side = node.integer("blocksize").value_or(0);
  require(1 <= side && side <= kMaxElements, "its 'blocksize' is missing or out of range");
  const std::string mode = node.text("mode").value_or("DCR");
  require(mode == "DCR" || mode == "CRD", "its 'mode' is neither DCR nor CRD");
  return node.selected(
      shaped::pixel_blocks(node.input(0).shape, side, node.op() == "DepthToSpace", mode == "CRD"));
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
                                        {"DepthToSpace", Role::affine, 1, read_pixel_blocks},
                                        {"SpaceToDepth", Role::affine, 1, read_pixel_blocks}};
  return kTable;
}

}  // namespace kinkbound::io
