#include "lower/selection.hpp"

#include <algorithm>
#include <utility>

#include "base/require.hpp"
#include "lower/algebra.hpp"

namespace kinkbound::io::shaped {

namespace {

/// Adds up the offsets of each axis in every way. A negative one makes the place -1.
Selection from_offsets(const std::vector<Places>& offsets) {
  Selection selection;
  std::ranges::transform(offsets, std::back_inserter(selection.shape), std::ranges::ssize);
  if (element_count(selection.shape) == 0) {
    return selection;
  }
  entry_count(selection.shape);
  selection.places = {0};
  for (const Places& line : offsets) {
    Places longer;
    longer.reserve(selection.places.size() * line.size());
    for (const Index start : selection.places) {
      for (const Index offset : line) {
        longer.push_back(start < 0 || offset < 0 ? -1 : start + offset);
      }
    }
    selection.places = std::move(longer);
  }
  return selection;
}

}  // namespace

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) {
    strides[axis - 1] = strides[axis] * shape[axis];
  }
  return strides;
}

Selection strided(const Shape& shape, const Shape& strides, Index first) {
  if (element_count(shape) == 0) {
    return {shape, {}};
  }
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
  if (count == 0) {
    refuse("a tensor has the shape {}, and so no entries", shape_text(shape));
  }
  if (count > kMostGraphValues) {
    refuse("the shape {} is over the limit of {} entries", shape_text(shape), kMostGraphValues);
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
    length = length == 1 ? shorter[k] : length;
  }
  return shape;
}

Shape broadcast_strides(const Shape& from, const Shape& to) {
  if (broadcast_shape(from, to) != to) {
    refuse("shapes do not match: {} and {}", shape_text(from), shape_text(to));
  }
  const Shape own = strides_of(from);
  Shape strides(to.size() - from.size(), 0);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    strides.push_back(from[axis] == 1 ? 0 : own[axis]);
  }
  return strides;
}

Selection broadcast(const Shape& from, const Shape& to) {
  return strided(to, broadcast_strides(from, to));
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
  std::vector<Places> all = whole_axes({shape.begin() + static_cast<Index>(axis), shape.end()});
  all[0] = positions;
  return along_last(shape, all);
}

Selection along_last(const Shape& shape, const std::vector<Places>& positions) {
  require(positions.size() <= shape.size(), "shapes do not match: it works on {} axes of {}",
          positions.size(), shape_text(shape));
  std::vector<Places> offsets = whole_axes({shape.begin(), shape.end() - std::ssize(positions)});
  offsets.insert(offsets.end(), positions.begin(), positions.end());
  const Shape strides = strides_of(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (Index& position : offsets[axis]) {
      require(position < shape[axis], "an axis of length {} has no position {}", shape[axis],
              position);
      position = position < 0 ? -1 : position * strides[axis];
    }
  }
  return from_offsets(offsets);
}

std::vector<Places> whole_axes(const Shape& shape) {
  std::vector<Places> positions;
  std::ranges::transform(shape, std::back_inserter(positions),
                         [](Index length) { return counting(0, length); });
  return positions;
}

Index checked_position(Index position, Index length) {
  require(position >= -length && position < length,
          "shapes do not match: index {} is outside an axis of length {}", position, length);
  return position < 0 ? position + length : position;
}

Selection tiled(const Shape& shape, const Shape& counts) {
  Shape lengths;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    lengths.push_back(element_count(Shape{counts[axis], shape[axis]}));
  }
  element_count(lengths);
  std::vector<Places> positions = whole_axes(lengths);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    std::ranges::for_each(positions[axis], [&](Index& position) { position %= shape[axis]; });
  }
  return along_last(shape, positions);
}

Selection triangle(const Shape& shape, Index diagonal, bool upper) {
  const Index rows = shape[checked_axis(-2, shape.size())];
  Selection selection = strided(shape, strides_of(shape));
  for (Index& place : selection.places) {
    const Index above = place % shape.back() - place / shape.back() % rows;
    place = (upper ? above >= diagonal : above <= diagonal) ? place : -1;
  }
  return selection;
}

Selection gathered(const Shape& shape, size_t axis, const Selection& indices) {
  Shape limits = shape;
  limits[axis] = kMaxElements;
  require(std::ranges::equal(indices.shape, limits, std::less_equal()),
          "shapes do not match: indices of {} are given {}", shape_text(indices.shape),
          shape_text(shape));
  Shape strides = strides_of(shape);
  const Index stride = std::exchange(strides[axis], 0);
  Selection selection = strided(indices.shape, strides);
  for (size_t k = 0; k < selection.places.size(); ++k) {
    selection.places[k] += checked_position(indices.places[k], shape[axis]) * stride;
  }
  return selection;
}

Selection pixel_blocks(const Shape& shape, Index side, bool to_pixels, bool channels_outermost) {
  const size_t first = checked_axis(-3, shape.size());
  const Index images = element_count(std::span(shape).first(first));
  const Index channels = shape[first];
  const Index height = shape[first + 1];
  const Index width = shape[first + 2];
  require(side >= 1 && side <= kMaxElements &&
              (to_pixels ? channels % (side * side) == 0 : height % side == 0 && width % side == 0),
          "shapes do not match: blocks of side {} are given {}", side, shape_text(shape));
  Shape result(shape.begin(), shape.end() - 3);
  if (to_pixels) {
    const Index few = channels / (side * side);
    result.insert(result.end(), {few, height * side, width * side});
    return {result,
            (channels_outermost
                 ? transposition({images, few, side, side, height, width}, {0, 1, 4, 2, 5, 3})
                 : transposition({images, side, side, few, height, width}, {0, 3, 4, 1, 5, 2}))
                .places};
  }
  const Shape blocks{images, channels, height / side, side, width / side, side};
  element_count(blocks);
  result.insert(result.end(), {channels * side * side, height / side, width / side});
  return {result, transposition(blocks, channels_outermost ? Shape{0, 1, 3, 5, 2, 4}
                                                           : Shape{0, 3, 5, 1, 2, 4})
                      .places};
}

Index padded_position(Padding mode, Index position, Index length) {
  if (0 <= position && position < length) {
    return position;
  }
  if (mode == Padding::constant) {
    return -1;
  }
  require(length >= (mode == Padding::reflect ? 2 : 1),
          "shapes do not match: an axis of length {} is too short to pad in this way", length);
  if (mode == Padding::edge) {
    return position < 0 ? 0 : length - 1;
  }
  const Index period = mode == Padding::wrap ? length : 2 * (length - 1);
  const Index phase = (position % period + period) % period;
  return phase < length ? phase : period - phase;
}

Groups groups_along(const Shape& shape, const Shape& axes, bool keeps_axes) {
  std::vector<bool> marked(shape.size());
  for (const Index axis : axes) {
    marked[checked_axis(axis, shape.size())] = true;
  }
  Groups groups;
  Shape order;
  for (Index axis = 0; axis < std::ssize(shape); ++axis) {
    if (!marked[axis]) {
      order.push_back(axis);
    }
    if (!marked[axis] || keeps_axes) {
      groups.shape.push_back(marked[axis] ? 1 : shape[axis]);
    }
  }
  order.insert(order.end(), axes.begin(), axes.end());
  const Places places = transposition(shape, order).places;
  const Index count = element_count(groups.shape);
  require_weights(count);
  for (Index group = 0; group < count; ++group) {
    const Index size = std::ssize(places) / count;
    groups.members.emplace_back(places.begin() + group * size, places.begin() + (group + 1) * size);
  }
  return groups;
}

Groups across_axes(const Shape& shape, Shape axes, bool keeps_axes) {
  for (Index& axis : axes) {
    axis = static_cast<Index>(checked_axis(axis, shape.size()));
  }
  std::ranges::sort(axes);
  return groups_along(shape, axes, keeps_axes);
}

Groups running_groups(const Shape& shape, Index axis, bool exclusive, bool reverse) {
  require_weights(element_count(shape) * (shape[checked_axis(axis, shape.size())] + 1) / 2);
  Groups groups{shape, std::vector<Places>(element_count(shape))};
  Groups lines = across_axes(shape, {axis});
  for (Places& line : lines.members) {
    if (!reverse) {
      std::ranges::reverse(line);
    }
    for (auto own = line.begin(); own != line.end(); ++own) {
      groups.members[*own] = {own + (exclusive ? 1 : 0), line.end()};
    }
  }
  return groups;
}

}  // namespace kinkbound::io::shaped
