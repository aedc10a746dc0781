// What an argument or a result of a PyTorch operator stands for.
#pragma once

#include <map>
#include <variant>

#include "lower/tensor_graph.hpp"

namespace kinkbound::io {
struct Pickled;
}  // namespace kinkbound::io

namespace kinkbound::io::aten {

using shaped::Places;
using shaped::Selection;
using shaped::Tensor;

/// In the order of promotion. Only constants have the first two.
enum class Type : std::uint8_t { boolean, integer, real };

/// The memory that a tensor and its views share.
struct Memory {
  Tensor contents;
  /// It belongs to the module, so that a write would change the next call.
  bool stored = false;
  /// Counts the writes to this memory and to any that may be the same: whether `reshape` copies
  /// depends on strides, which are not followed.
  std::shared_ptr<Index> writes = std::make_shared<Index>(0);
  /// `contents` is unknown unless it has seen them all.
  Index writes_seen = 0;
  /// A file holds it in float64.
  bool wide = false;
  /// It is the module's very tensor, and nothing that may be a copy of it.
  bool own = false;
};

/// A tensor as PyTorch has it: an object that an operator may overwrite.
struct Variable {
  Tensor tensor;
  Type type = Type::real;
  std::shared_ptr<Memory> memory{};
  /// Where its entries lie in the memory. Null if it has all of them, in order.
  std::shared_ptr<const Places> places{};
  Index writes_seen = 0;
  /// Such as "sigmoid" of `argument`, by which spelt-out activations are known.
  std::string origin{};
  Tensor argument{};
};

/// The result of an operator that is not read. It is an error only if something needs it.
struct Unknown {
  std::string reason;
};

struct Module {
  const Pickled* object;
  /// The attributes that lead to it, with dots between.
  std::string path;
};

/// Such as torch.relu, or with `self` a module's method.
struct Name {
  std::string path;
  std::optional<Module> self{};
};

struct Value;
/// A list, a tuple, or with `keys` a dictionary.
struct List {
  std::shared_ptr<std::vector<Value>> items;
  int levels = 1;
  /// It belongs to the module.
  bool stored = false;
  std::shared_ptr<std::vector<std::string>> keys{};
};

/// None is the first.
struct Value : std::variant<std::monostate, bool, Index, double, std::string, List,
                            std::shared_ptr<Variable>, Unknown, Module, Name> {
  using variant::variant;

  template <typename T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(this);
  }
  template <typename T>
  [[nodiscard]] bool is() const {
    return std::holds_alternative<T>(*this);
  }
  [[nodiscard]] bool is_none() const { return index() == 0; }
  [[nodiscard]] bool is_number() const { return is<bool>() || is<Index>() || is<double>(); }
  /// Null if it is no tensor.
  [[nodiscard]] Variable* variable() const;
  /// Whether it is a tensor that depends on the input.
  [[nodiscard]] bool varies() const;
  /// Of a number or a tensor, or the highest in a list. Anything else counts as the lowest.
  [[nodiscard]] Type type() const;

  /// These throw InputError for another type, or for a value that depends on the input.
  [[nodiscard]] Index integer() const;
  [[nodiscard]] double number() const;
  [[nodiscard]] const std::vector<Value>& items() const;
  /// A list of them, or one. None is an empty list.
  [[nodiscard]] Shape integers() const;
  /// A number counts as a tensor with no axes.
  [[nodiscard]] Tensor tensor() const;
};

Value list_of(std::vector<Value> items, bool stored = false);
Value dictionary_of(std::vector<std::string> keys, std::vector<Value> items, bool stored = false);
/// In memory of its own.
Value fresh(Tensor tensor, Type type = Type::real);
/// A weight or a buffer.
Value stored(Tensor tensor, Type type);

/// For an entry of a tensor that is about to be rounded to an integer. Constants are worked out in
/// float64, so this refuses one that float32 could put on the other side of an integer.
double clear_of_integers(double number);

/// Without one, torch.nn takes the first axis of one or three, and else the second.
Index softmax_axis(const Value& given, size_t rank);

struct Arguments {
  std::vector<Value> positional;
  std::map<std::string, Value, std::less<>> keywords{};
};

}  // namespace kinkbound::io::aten
