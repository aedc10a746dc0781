// What a name in TorchScript code stands for, and the arguments of an operator.
#pragma once

#include <map>
#include <variant>

#include "io/shaped/tensor_graph.hpp"
#include "io/torch/pickle.hpp"

namespace kinkbound::io::script {

/// The memory that a tensor and its views share.
struct Memory {
  /// It belongs to the module, so that a write would change the next call.
  bool stored = false;
  Index writes = 0;
};

/// A tensor as PyTorch has it: an object that an operator may overwrite.
struct Variable {
  shaped::Tensor tensor;
  /// A constant of an integer type.
  bool whole = false;
  std::shared_ptr<Memory> memory = std::make_shared<Memory>();
  /// Fewer than the memory's once another view has been written to.
  Index writes_seen = 0;
  /// Such as "sigmoid" of `argument`, by which spelt-out activations are known.
  std::string origin{};
  shaped::Tensor argument{};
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
/// A list or a tuple.
struct List {
  std::shared_ptr<std::vector<Value>> items;
  int levels = 1;
  /// It belongs to the module.
  bool stored = false;
};

/// None is the first, and a bool is an integer.
struct Value : std::variant<std::monostate, Index, double, std::string, List,
                            std::shared_ptr<Variable>, Module, Name> {
  using variant::variant;

  template <typename T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(this);
  }
  [[nodiscard]] bool is_none() const { return index() == 0; }
  /// Null if it is no tensor.
  [[nodiscard]] Variable* variable() const;

  /// These throw InputError for another type, or for a value that depends on the input.
  [[nodiscard]] Index integer() const;
  [[nodiscard]] double number() const;
  [[nodiscard]] const std::vector<Value>& items() const;
  /// A list of them, or one.
  [[nodiscard]] Shape integers() const;
  /// A number counts as a tensor with no axes.
  [[nodiscard]] shaped::Tensor tensor() const;
};

Value list_of(std::vector<Value> items, bool stored = false);
/// In memory of its own.
Value fresh(shaped::Tensor tensor, bool whole = false);
/// In the memory of `base`.
Value view_of(const Value& base, shaped::Tensor tensor);

class Arguments {
 public:
  std::vector<Value> positional;
  std::map<std::string, Value, std::less<>> keywords;

  /// By place or by keyword.
  Value take(size_t place, std::string_view keyword = "", Value absent = {});
  /// For arguments that cannot change the result.
  void ignore_rest();
  /// Throws InputError if one was given and not taken.
  void require_all_taken() const;

 private:
  size_t taken_ = 0;
};

}  // namespace kinkbound::io::script
