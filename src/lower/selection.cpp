#include "lower/selection.hpp"

#include <algorithm>

#include "base/require.hpp"
#include "model/graph.hpp"

namespace kinkbound::io::shaped {

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) {
    strides[axis - 1] = strides[axis] * shape[axis];
  }
  return strides;
}

Selection strided(const Shape& shape, const Shape& strides, Index first) {
  entry_count(shape);
  Places places{first};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Places longer;
    longer.reserve(places.size() * shape[axis]);
    for (const Index start : places) {
      for (Index k = 0; k < shape[axis]; ++k) {
        longer.push_back(start + k * strides[axis]);
      }
    }
    places = std::move(longer);
  }
  return {shape, std::move(places)};
}

Selection composed(const Selection& first, Selection second) {
  for (Index& place : second.places) {
    place = place < 0 ? -1 : first.places[place];
  }
  return second;
}

Index entry_count(const Shape& shape) {
  const Index count = element_count(shape);
  if (count == 0 || count > kMostGraphValues) {
    refuse("a tensor has the shape {}, but must have from 1 to {} entries", shape_text(shape),
           kMostGraphValues);
  }
  return count;
}

size_t checked_axis(Index axis, size_t rank) {
  const auto count = static_cast<Index>(rank);
  require(axis >= -count && axis < count, "a tensor of {} axes has no axis {}", rank, axis);
  return axis < 0 ? axis + count : axis;
}

Places counting(Index first, Index end, Index step) {
  require(step > 0 && (end - first) / step <= kMostGraphValues,
          "the positions from {} to {} in steps of {} are past the limits", first, end, step);
  Places places;
  for (Index place = first; place < end; place += std::min(step, end - place)) {
    places.push_back(place);
  }
  return places;
}

Shape broadcast_shape(const Shape& first, const Shape& second) {
  Shape shape = first.size() > second.size() ? first : second;
  const Shape& shorter = first.size() > second.size() ? second : first;
  for (size_t k = 0; k < shorter.size(); ++k) {
    Index& length = shape[shape.size() - shorter.size() + k];
    if (length != 1 && shorter[k] != 1 && length != shorter[k]) {
      refuse("shapes do not match: {} and {}", shape_text(first), shape_text(second));
    }
    length = std::max(length, shorter[k]);
  }
  return shape;
}

Selection broadcast(const Shape& from, const Shape& to) {
  if (broadcast_shape(from, to) != to) {
    refuse("shapes do not match: {} and {}", shape_text(from), shape_text(to));
  }
  const Shape own = strides_of(from);
  Shape strides(to.size() - from.size(), 0);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    strides.push_back(from[axis] == 1 ? 0 : own[axis]);
  }
  return strided(to, strides);
}

Selection transposition(const Shape& shape, const Shape& order) {
  const Shape own = strides_of(shape);
  Shape axes;
  Shape lengths;
  Shape strides;
  for (const Index given : order) {
    const size_t axis = checked_axis(given, shape.size());
    axes.push_back(static_cast<Index>(axis));
    lengths.push_back(shape[axis]);
    strides.push_back(own[axis]);
  }
  std::ranges::sort(axes);
  require(axes == counting(0, std::ssize(shape)), "{} is no order of {} axes", shape_text(order),
          shape.size());
  return strided(lengths, strides);
}

Selection along(const Shape& shape, size_t axis, const Places& positions) {
  Selection selection{shape, {}};
  selection.shape[axis] = std::ssize(positions);
  selection.places.reserve(entry_count(selection.shape));
  const Index inner = strides_of(shape)[axis];
  const Index count = entry_count(shape);
  for (Index start = 0; start < count; start += inner * shape[axis]) {
    for (const Index position : positions) {
      require(position < shape[axis], "an axis of length {} has no position {}", shape[axis],
              position);
      for (Index k = 0; k < inner; ++k) {
        selection.places.push_back(position < 0 ? -1 : start + position * inner + k);
      }
    }
  }
  return selection;
}

Selection along_last(const Shape& shape, const std::vector<Places>& positions) {
  require(positions.size() <= shape.size(), "shapes do not match: it works on {} axes of {}",
          positions.size(), shape_text(shape));
  Selection selection = strided(shape, strides_of(shape));
  for (size_t k = 0; k < positions.size(); ++k) {
    const size_t axis = shape.size() - positions.size() + k;
    selection = composed(selection, along(selection.shape, axis, positions[k]));
  }
  return selection;
}

}  // namespace kinkbound::io::shaped
