// What the names of tensors say.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kinkbound::io {

/// "mlp.fc1.weight" has the parent "mlp.fc1" and the leaf "weight".
struct NameParts {
  std::string_view parent;
  std::string_view leaf;
};
NameParts split_name(std::string_view name);

/// "parent.leaf", or the leaf alone below the empty parent.
std::string joined_name(std::string_view parent, std::string_view leaf);

/// "net.W_1" has the word "w", in lower case, and the label "net.1".
struct NameWord {
  std::string word;
  std::string label;
};
/// The last word in the name that means weights, or a bias.
std::optional<NameWord> weight_word(std::string_view name);
std::optional<NameWord> bias_word(std::string_view name);

/// "arr_3" or "params.3".
bool is_only_numbered(std::string_view name);

/// The first items with commas between, and the count of the others.
std::string listed(const std::vector<std::string>& items, size_t limit = 24);

/// Whether `name` is `prefix` itself or lies below it. Everything lies below the empty prefix.
bool is_below(std::string_view name, std::string_view prefix);

/// Whether the two prefixes leave no doubt that `first` is applied before `second`.
bool named_in_order(std::string_view first, std::string_view second);

/// The same, going only by the numbers in them.
bool numbered_in_order(std::string_view first, std::string_view second);

/// Alphabetical, but with runs of digits compared as numbers.
bool naturally_before(std::string_view first, std::string_view second);

}  // namespace kinkbound::io
