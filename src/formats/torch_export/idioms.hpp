// run_decompositions turns some continuous functions into a choice by a comparison. A comparison
// jumps, and is not read, so these are found again.
#pragma once

#include <map>
#include <optional>

#include "formats/torch_export/graph.hpp"

namespace kinkbound::io::exported {

struct Idiom {
  /// An operator of the ATen table.
  std::string name;
  std::vector<Json> arguments;
};

class Idioms {
 public:
  explicit Idioms(const Json& graph);

  /// The call that gives the same result as this node, if it ends an idiom.
  [[nodiscard]] std::optional<Idiom> ending_in(const Json& node) const;

 private:
  using Operands = std::vector<Json>;

  /// The `count` arguments of the node that makes `value`, if it is such a node. Otherwise nulls.
  [[nodiscard]] Operands made_by(const Json& value, std::string_view target, size_t count) const;
  [[nodiscard]] bool is(const Json& value, std::string_view target, const Json& x,
                        double number) const;
  [[nodiscard]] std::optional<Idiom> choice_above(const Operands& choice) const;
  [[nodiscard]] bool guards_softmax(const Operands& choice) const;

  std::map<Json, const Json*> makers_;
};

}  // namespace kinkbound::io::exported
