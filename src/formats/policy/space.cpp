#include "formats/policy/space.hpp"

#include <algorithm>
#include <map>

#include "formats/containers/file.hpp"

namespace kinkbound::io::policy {
namespace {

void require_readable(bool sound, std::string_view what) {
  require(sound, "the numbers of '{}' in the file cannot be read", what);
}

Element element_of(const Pickled& dtype, std::string_view what) {
  static const std::map<std::string_view, Element> elements{
      {"f8", Element::f64}, {"f4", Element::f32}, {"f2", Element::f16}, {"i8", Element::i64},
      {"i4", Element::i32}, {"i2", Element::i16}, {"i1", Element::i8},  {"u8", Element::u64},
      {"u4", Element::u32}, {"u2", Element::u16}, {"u1", Element::u8},  {"b1", Element::u8}};
  require_readable(python_name(dtype) == "numpy.dtype" && dtype.arguments != nullptr &&
                       dtype.state != nullptr && !dtype.arguments->items.empty() &&
                       dtype.state->items.size() > 1 && dtype.state->items[1]->text != ">",
                   what);
  const auto found = elements.find(dtype.arguments->items[0]->text);
  require_readable(found != elements.end(), what);
  return found->second;
}

Space plain_space(const Pickle& pickle, const Pickled& value) {
  const std::string name = python_name(value);
  require(name.starts_with("gym.spaces.") || name.starts_with("gymnasium.spaces."),
          "the space {} is not one of gym's or gymnasium's", in_quotes(name));
  Space space{name.substr(name.rfind('.') + 1)};
  if (space.type == "Box") {
    PickledArray low = pickled_array(pickle.attribute(value, "low"), "low");
    PickledArray high = pickled_array(pickle.attribute(value, "high"), "high");
    require_readable(low.shape == high.shape, "high");
    pickle.spend(low.values.size());
    const Index count = std::ssize(low.values);
    space.image = low.shape.size() == 3 && low.element == Element::u8 &&
                  std::ranges::count(low.values, 0) == count &&
                  std::ranges::count(high.values, 255) == count;
    space.shape = std::move(low.shape);
    space.low = std::move(low.values);
    space.high = std::move(high.values);
  }
  return space;
}

}  // namespace

// NumPy pickles an array as _frombuffer(bytes, dtype, shape, order) from protocol 5 on, and before
// that with the state (version, shape, dtype, fortran order, bytes).
PickledArray pickled_array(const Pickled* array, std::string_view what) {
  require_readable(array != nullptr && array->kind == Pickled::Kind::object, what);
  const bool buffered = python_name(*array).ends_with("._frombuffer");
  require_readable(buffered || array->state != nullptr, what);
  const std::vector<Pickled*>& parts = buffered ? array->arguments->items : array->state->items;
  require_readable(buffered ? parts.size() >= 4 : parts.size() == 5, what);
  PickledArray read{{}, element_of(*parts[buffered ? 1 : 2], what), {}};
  for (const Pickled* length : parts[buffered ? 2 : 1]->items) {
    read.shape.push_back(length->integer);
  }
  const std::string_view bytes = parts[buffered ? 0 : 4]->bytes;
  const Index count = element_count(read.shape);
  require_readable(count > 0 && std::ssize(bytes) == count * byte_size(read.element), what);
  read.values.resize(count);
  decode(read.element, bytes, read.values.data());
  const bool row_major = buffered ? parts[3]->text == "C" : parts[3]->integer == 0;
  require_readable(row_major || std::ranges::count(read.values, read.values[0]) == count, what);
  return read;
}

double pickled_number(const Pickled* number, std::string_view what) {
  require_readable(number != nullptr, what);
  if (number->kind == Pickled::Kind::integer || number->kind == Pickled::Kind::real) {
    return number->kind == Pickled::Kind::real ? number->real
                                               : static_cast<double>(number->integer);
  }
  require_readable(number->kind == Pickled::Kind::object &&
                       python_name(*number).ends_with("multiarray.scalar") &&
                       number->arguments->items.size() == 2,
                   what);
  const Element element = element_of(*number->arguments->items[0], what);
  const std::string_view bytes = number->arguments->items[1]->bytes;
  require_readable(std::ssize(bytes) == byte_size(element), what);
  double value = 0;
  decode(element, bytes, &value);
  return value;
}

Space space_of(const Pickle& pickle, const Pickled& whole) {
  Space space = plain_space(pickle, whole);
  if (space.type == "Dict") {
    for (const auto& [key, value] : pickle.entries(pickle.attribute(whole, "spaces"))) {
      space.keys.emplace_back(key->text.substr(0, 100));
      const Space part = plain_space(pickle, *value);
      space.image = part.image || space.image;
      const double size = part.type == "Discrete"
                              ? pickled_number(pickle.attribute(*value, "n"), "n")
                              : static_cast<double>(part.low.size());
      space.sizes.push_back(size >= 1 && size <= kMaxElements ? static_cast<Index>(size) : 0);
    }
  }
  return space;
}

}  // namespace kinkbound::io::policy
