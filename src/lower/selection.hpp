// Ways to move the entries of a tensor, as lists of row-major places.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "lower/elements.hpp"

namespace kinkbound::io::shaped {

using Places = std::vector<Index>;

/// Entry i of a tensor of this shape is entry places[i] of another, or 0 if that is negative.
struct Selection {
  Shape shape;
  Places places;
};

/// For each entry of a result, the entries of a tensor that it comes from.
struct Groups {
  Shape shape;
  std::vector<Places> members;
};

/// Throws InputError for a tensor with no entries, or with more than a graph may hold.
Index entry_count(const Shape& shape);
/// A negative axis counts from the end. Throws InputError if there is no such axis.
size_t checked_axis(Index axis, size_t rank);
/// first, first + step, ..., up to but not including `end`.
Places counting(Index first, Index end, Index step = 1);

/// Of row-major order.
Shape strides_of(const Shape& shape);
/// The place of each entry is `first`, plus its positions times the strides.
Selection strided(const Shape& shape, const Shape& strides, Index first = 0);
/// Entry i of the result is entry second.places[i] of what `first` selects.
Selection composed(const Selection& first, Selection second);

/// By NumPy's rules.
Shape broadcast_shape(const Shape& first, const Shape& second);
Shape broadcast_strides(const Shape& from, const Shape& to);
Selection broadcast(const Shape& from, const Shape& to);
/// Axis k of the result is axis order[k].
Selection transposition(const Shape& shape, const Shape& order);
/// The given positions along one axis. A negative one is padding.
Selection along(const Shape& shape, size_t axis, const Places& positions);
/// The same for each of the last axes.
Selection along_last(const Shape& shape, const std::vector<Places>& positions);
/// All positions of each axis, for a caller to change some.
std::vector<Places> whole_axes(const Shape& shape);
/// A negative position counts from the end. Throws InputError if there is no such position.
Index checked_position(Index position, Index length);

/// The tensor `counts[k]` times over along each axis k.
Selection tiled(const Shape& shape, const Shape& counts);
/// The entries of each matrix on and above that diagonal, or on and below it.
Selection triangle(const Shape& shape, Index diagonal, bool upper);
/// Each entry of `indices` has its own position, except that along `axis` it names one.
Selection gathered(const Shape& shape, size_t axis, const Selection& indices);
/// For [..., channels, height, width]: turns each side * side channels into blocks of pixels, or
/// back. Those channels are neighbours if `channels_outermost`.
Selection pixel_blocks(const Shape& shape, Index side, bool to_pixels, bool channels_outermost);

enum class Padding : std::uint8_t { constant, edge, reflect, wrap };
/// The position that stands for one that may lie outside an axis, or -1 for the constant.
Index padded_position(Padding mode, Index position, Index length);

/// The entries that differ only along `axes`, in the order that has the last of those run fastest.
Groups groups_along(const Shape& shape, const Shape& axes, bool keeps_axes);
/// The same in rising order, where the axes keep a length of 1.
Groups across_axes(const Shape& shape, Shape axes, bool keeps_axes = true);
/// For each entry, those up to it along the axis, or from it on, from the nearest outward.
Groups running_groups(const Shape& shape, Index axis, bool exclusive, bool reverse);

}  // namespace kinkbound::io::shaped
