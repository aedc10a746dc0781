#include "io/policy/space.hpp"

#include <algorithm>
#include <map>

#include "io/file.hpp"

namespace kinkbound::io::policy {
namespace {

struct Limits {
  Shape shape;
  Element element;
  std::vector<double> values;
};

void require_sound_space(bool sound) {
  require(sound, "the limits of a Box space in the file cannot be read");
}

Element element_of(const Pickled& dtype) {
  static const std::map<std::string_view, Element> elements{
      {"f8", Element::f64}, {"f4", Element::f32}, {"f2", Element::f16}, {"i8", Element::i64},
      {"i4", Element::i32}, {"i2", Element::i16}, {"i1", Element::i8},  {"u8", Element::u64},
      {"u4", Element::u32}, {"u2", Element::u16}, {"u1", Element::u8},  {"b1", Element::u8}};
  require_sound_space(python_name(dtype) == "numpy.dtype" && dtype.state != nullptr &&
                      !dtype.arguments->items.empty() && dtype.state->items.size() > 1 &&
                      dtype.state->items[1]->text != ">");
  const auto found = elements.find(dtype.arguments->items[0]->text);
  require_sound_space(found != elements.end());
  return found->second;
}

/// NumPy pickles an array as _frombuffer(bytes, dtype, shape, order) from protocol 5 on, and before
/// that with the state (version, shape, dtype, fortran order, bytes).
Limits limits_of(const Pickled* array) {
  require_sound_space(array != nullptr && array->kind == Pickled::Kind::object);
  const bool buffered = python_name(*array).ends_with("._frombuffer");
  require_sound_space(buffered || array->state != nullptr);
  const std::vector<Pickled*>& parts = buffered ? array->arguments->items : array->state->items;
  require_sound_space(buffered ? parts.size() >= 4 : parts.size() == 5);
  Limits limits{{}, element_of(*parts[buffered ? 1 : 2]), {}};
  for (const Pickled* length : parts[buffered ? 2 : 1]->items) {
    limits.shape.push_back(length->integer);
  }
  const std::string_view bytes = parts[buffered ? 0 : 4]->bytes;
  const Index count = element_count(limits.shape);
  require_sound_space(count > 0 && std::ssize(bytes) == count * byte_size(limits.element));
  limits.values.resize(count);
  decode(limits.element, bytes, limits.values.data());
  const bool row_major = buffered ? parts[3]->text == "C" : parts[3]->integer == 0;
  require_sound_space(row_major || std::ranges::count(limits.values, limits.values[0]) == count);
  return limits;
}

Space plain_space(const Pickle& pickle, const Pickled& value) {
  const std::string name = python_name(value);
  require(name.starts_with("gym.spaces.") || name.starts_with("gymnasium.spaces."),
          "the space {} is not one of gym's or gymnasium's", in_quotes(name));
  Space space{name.substr(name.rfind('.') + 1)};
  if (space.type == "Box") {
    Limits low = limits_of(pickle.attribute(value, "low"));
    Limits high = limits_of(pickle.attribute(value, "high"));
    require_sound_space(low.shape == high.shape);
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

Space space_from(const Pickle& pickle) {
  Space space = plain_space(pickle, pickle.root());
  if (space.type == "Dict") {
    for (const auto& [key, value] : pickle.entries(pickle.attribute(pickle.root(), "spaces"))) {
      space.keys.emplace_back(key->text.substr(0, 100));
      space.image = plain_space(pickle, *value).image || space.image;
    }
  }
  return space;
}

}  // namespace kinkbound::io::policy
