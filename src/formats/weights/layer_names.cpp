#include "formats/weights/layer_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace kinkbound::io {
namespace {

constexpr std::string_view kNameSeparators = "./";
constexpr std::string_view kDigits = "0123456789";

constexpr std::array<std::pair<std::string_view, std::string_view>, 10> kUsualPairs{
    {{"hidden", "output"},
     {"in", "out"},
     {"h", "o"},
     {"hidden", "out"},
     {"input", "output"},
     {"fc_in", "fc_out"},
     {"wi", "wo"},
     {"c_fc", "c_proj"},
     {"up_proj", "down_proj"},
     {"dense_h_to_4h", "dense_4h_to_h"}}};

/// Words and numbers. With a number's length in front, the pairs sort numerically.
using NameTokens = std::vector<std::pair<size_t, std::string_view>>;

NameTokens name_tokens(std::string_view name) {
  NameTokens tokens;
  while (!name.empty()) {
    const bool is_number = kDigits.find(name[0]) != std::string_view::npos;
    const std::string_view token =
        name.substr(0, is_number ? name.find_first_not_of(kDigits) : name.find_first_of(kDigits));
    tokens.emplace_back(is_number ? token.size() : 0, token);
    name.remove_prefix(token.size());
  }
  return tokens;
}

bool counts_up(std::string_view first, std::string_view second) {
  const NameTokens left = name_tokens(first);
  const NameTokens right = name_tokens(second);
  const auto alike = [](const auto& a, const auto& b) {
    return a == b || (a.first > 0 && b.first > 0);
  };
  return std::ranges::equal(left, right, alike) && left < right;
}

std::optional<NameWord> last_word_of(std::string_view name,
                                     std::span<const std::string_view> words) {
  std::string lower(name);
  for (char& letter : lower) {
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz";
  std::optional<NameWord> found;
  std::string_view before;
  std::string_view after;
  for (size_t start = lower.find_first_of(kLetters); start != std::string::npos;) {
    const size_t end = std::min(lower.find_first_not_of(kLetters, start), lower.size());
    const std::string_view word = std::string_view(lower).substr(start, end - start);
    if (std::ranges::count(words, word) > 0) {
      found = {std::string(word), ""};
      before = name.substr(0, start);
      after = name.substr(end);
    }
    start = lower.find_first_of(kLetters, end);
  }
  if (found) {
    constexpr std::string_view kJoints = "._/- ";
    before = before.substr(0, before.find_last_not_of(kJoints) + 1);
    after.remove_prefix(std::min(after.find_first_not_of(kJoints), after.size()));
    found->label = after.empty() ? std::string(before) : joined_name(before, after);
  }
  return found;
}

}  // namespace

std::string joined_name(std::string_view parent, std::string_view leaf) {
  return parent.empty() ? std::string(leaf) : fmt::format("{}.{}", parent, leaf);
}

std::optional<NameWord> weight_word(std::string_view name) {
  constexpr std::array<std::string_view, 6> kWords{"w",    "weight", "weights",
                                                   "coef", "coefs",  "kernel"};
  return last_word_of(name, kWords);
}

std::optional<NameWord> bias_word(std::string_view name) {
  constexpr std::array<std::string_view, 5> kWords{"b", "bias", "biases", "intercept",
                                                   "intercepts"};
  return last_word_of(name, kWords);
}

bool is_only_numbered(std::string_view name) {
  std::string_view leaf = split_name(name).leaf;
  leaf.remove_prefix(leaf.starts_with("arr_") ? 4 : 0);
  return !leaf.empty() && leaf.find_first_not_of(kDigits) == std::string_view::npos;
}

std::string listed(const std::vector<std::string>& items, size_t limit) {
  const size_t shown = std::min(items.size(), limit);
  return fmt::format("{}{}", fmt::join(std::span(items).first(shown), ", "),
                     shown < items.size() ? fmt::format(" and {} more", items.size() - shown) : "");
}

NameParts split_name(std::string_view name) {
  const size_t last = name.find_last_of(kNameSeparators);
  if (last == std::string_view::npos) {
    return {"", name};
  }
  return {name.substr(0, last), name.substr(last + 1)};
}

bool is_below(std::string_view name, std::string_view prefix) {
  return prefix.empty() || name == prefix ||
         (name.starts_with(prefix) &&
          kNameSeparators.find(name[prefix.size()]) != std::string_view::npos);
}

bool named_in_order(std::string_view first, std::string_view second) {
  const NameParts left = split_name(first);
  const NameParts right = split_name(second);
  const bool usual =
      left.parent == right.parent &&
      std::ranges::find(kUsualPairs, std::pair(left.leaf, right.leaf)) != kUsualPairs.end();
  return usual || numbered_in_order(first, second);
}

bool numbered_in_order(std::string_view first, std::string_view second) {
  // Keras numbers its layers dense, dense_1, dense_2.
  return counts_up(first, second) || second == std::string(first) + "_1";
}

bool naturally_before(std::string_view first, std::string_view second) {
  return name_tokens(first) < name_tokens(second);
}

}  // namespace kinkbound::io
