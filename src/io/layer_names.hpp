// What the names of tensors say.
#pragma once

#include <string_view>

namespace kinkbound::io {

/// "mlp.fc1.weight" has the parent "mlp.fc1" and the leaf "weight".
struct NameParts {
  std::string_view parent;
  std::string_view leaf;
};
NameParts split_name(std::string_view name);

/// Whether `name` is `prefix` itself or lies below it. Everything lies below the empty prefix.
bool is_below(std::string_view name, std::string_view prefix);

/// Whether the two prefixes leave no doubt that `first` is applied before `second`.
bool named_in_order(std::string_view first, std::string_view second);

/// Alphabetical, but with runs of digits compared as numbers.
bool naturally_before(std::string_view first, std::string_view second);

}  // namespace kinkbound::io
