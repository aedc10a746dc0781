// Follows a module's forward code with one tensor that stands for any input, and so builds its
// graph. Operators go to the ATen table, and a branch may depend only on constants.
#pragma once

#include "formats/aten/machine.hpp"
#include "formats/torchscript/archive.hpp"

namespace kinkbound::io::script {

using aten::Arguments;
using aten::Name;

class Interpreter {
 public:
  Interpreter(Archive& archive, aten::Machine& machine) : archive_(archive), machine_(machine) {}

  /// Throws InputError, which names the operator and its module.
  Value forward(std::span<const Value> inputs);
  /// How many tensors the parameters of `forward` after the first hold. Those with defaults count
  /// only `with_optional`.
  static size_t further_tensors(Archive& archive, bool with_optional);

 private:
  using Scope = std::map<std::string_view, Value>;
  class Nesting;

  Value call_code(Lines code, Arguments arguments);
  /// What a `return` gave, if one was reached.
  std::optional<Value> run_block(Lines lines, Scope& scope);
  std::optional<Value> run_loop(Lines lines, Scope& scope);
  void run_statement(Tokens tokens, Scope& scope);
  void assign(Tokens target, const Value& value, Scope& scope);

  /// `evaluate` takes all of its tokens, and the others take theirs from the front.
  Value evaluate(Tokens tokens, const Scope& scope);
  /// Of the parts between commas.
  std::vector<Value> evaluate_each(Tokens tokens, const Scope& scope);
  Value evaluate_dictionary(Tokens tokens, const Scope& scope);
  Value take_atom(Tokens& tokens, const Scope& scope);
  Value take_suffix(const Value& value, Tokens& tokens, const Scope& scope);

  Value attribute_of(const Value& owner, std::string_view name);
  Value call(const Name& name, Tokens listed, const Scope& scope);
  Value call_builtin(const std::string& name, Arguments arguments);
  [[nodiscard]] std::string place() const;

  Archive& archive_;
  aten::Machine& machine_;
  /// The modules whose methods are being followed.
  std::vector<Module> modules_;
  /// The attributes that the code has set.
  std::map<std::pair<const Pickled*, std::string_view>, Value> assigned_;
  int nesting_ = 0;
  size_t tokens_read_ = 0;
};

}  // namespace kinkbound::io::script
