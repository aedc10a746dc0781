// Ways to move the entries of a tensor, as lists of row-major places.
#pragma once

#include <vector>

#include "lower/elements.hpp"

namespace kinkbound::io::shaped {

using Places = std::vector<Index>;

/// Entry i of a tensor of this shape is entry places[i] of another, or 0 if that is negative.
struct Selection {
  Shape shape;
  Places places;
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
Selection broadcast(const Shape& from, const Shape& to);
/// Axis k of the result is axis order[k].
Selection transposition(const Shape& shape, const Shape& order);
/// The given positions along one axis. A negative one is padding.
Selection along(const Shape& shape, size_t axis, const Places& positions);
/// The same for each of the last axes.
Selection along_last(const Shape& shape, const std::vector<Places>& positions);

}  // namespace kinkbound::io::shaped
