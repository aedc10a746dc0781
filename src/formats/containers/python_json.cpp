#include "formats/containers/python_json.hpp"

#include "base/require.hpp"

namespace kinkbound::io {
namespace {

constexpr size_t kMostPythonJsonBytes = size_t{64} << 20U;
constexpr int kMostPythonJsonLevels = 100;

/// The length of the string literal at the start of `text`, or of one character.
size_t json_token_length(std::string_view text) {
  size_t end = 1;
  while (text[0] == '"' && end < text.size() && text[end] != '"') {
    end += text[end] == '\\' ? 2 : 1;
  }
  return text[0] == '"' ? std::min(end + 1, text.size()) : 1;
}

}  // namespace

nlohmann::json parse_python_json(std::string_view text, std::string_view owner) {
  require(text.size() <= kMostPythonJsonBytes, "{} is over the limit of {} MiB", owner,
          kMostPythonJsonBytes >> 20U);
  std::string strict;
  int level = 0;
  while (!text.empty()) {
    std::string_view token = text.substr(0, json_token_length(text));
    size_t length = token.size();
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (text.starts_with(word)) {
        token = "null";
        length = word.size();
      }
    }
    level += static_cast<int>(token == "[" || token == "{");
    level -= static_cast<int>(token == "]" || token == "}");
    require(level <= kMostPythonJsonLevels, "{} nests past the limit of {} levels", owner,
            kMostPythonJsonLevels);
    strict += token;
    text.remove_prefix(length);
  }
  nlohmann::json parsed = nlohmann::json::parse(strict, nullptr, false);
  require(parsed.is_object(), "{} is damaged: it is no JSON object", owner);
  return parsed;
}

}  // namespace kinkbound::io
