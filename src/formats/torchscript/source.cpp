#include "formats/torchscript/source.hpp"

#include <algorithm>
#include <cctype>

#include "base/require.hpp"

namespace kinkbound::io::script {
namespace {

constexpr size_t kMostSourceBytes = size_t{16} << 20U;

bool is_digit(char letter) { return std::isdigit(static_cast<unsigned char>(letter)) != 0; }
bool is_in_name(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter < 0;
}

int bracket_step(const Token& token) {
  const bool opens = token.is("(") || token.is("[") || token.is("{");
  const bool closes = token.is(")") || token.is("]") || token.is("}");
  return static_cast<int>(opens) - static_cast<int>(closes);
}

/// Takes it from the front of `text`, which starts with no space.
Token take_token(std::string_view& text) {
  Token::Kind kind = Token::Kind::symbol;
  size_t end = 1;
  if (text[0] == '"') {
    while (end < text.size() && text[end] != '"') {
      end += text[end] == '\\' ? 2 : 1;
    }
    require(end < text.size(), "the TorchScript code is damaged: a string has no end");
    const Token token{Token::Kind::text, text.substr(1, end - 1)};
    text.remove_prefix(end + 1);
    return token;
  }
  if (is_in_name(text[0])) {
    const bool number = is_digit(text[0]);
    kind = number ? Token::Kind::number : Token::Kind::name;
    const auto continues_number = [&] {
      return text[end] == '.' || (text[end - 1] == 'e' && (text[end] == '-' || text[end] == '+'));
    };
    while (end < text.size() && (is_in_name(text[end]) || (number && continues_number()))) {
      ++end;
    }
  }
  const Token token{kind, text.substr(0, end)};
  text.remove_prefix(end);
  return token;
}

std::vector<Line> logical_lines(std::string_view text) {
  std::vector<Line> lines;
  Line line;
  std::int64_t open = 0;
  while (!text.empty()) {
    if (text[0] != ' ' && text[0] != '\n' && text[0] != '\r') {
      line.tokens.push_back(take_token(text));
      open += bracket_step(line.tokens.back());
      continue;
    }
    if (text[0] == '\n' && open == 0) {
      if (!line.tokens.empty()) {
        lines.push_back(std::move(line));
      }
      line = {};
    } else if (line.tokens.empty()) {
      ++line.indent;
    }
    text.remove_prefix(1);
  }
  if (!line.tokens.empty()) {
    lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace

Lines block_after(Lines lines) {
  const auto end = std::find_if(lines.begin() + 1, lines.end(),
                                [&](const Line& line) { return line.indent <= lines[0].indent; });
  return {lines.begin() + 1, end};
}

size_t find_outside_brackets(Tokens tokens, std::string_view symbol) {
  std::int64_t open = 0;
  size_t place = 0;
  for (; place < tokens.size() && (open != 0 || !tokens[place].is(symbol)); ++place) {
    open += bracket_step(tokens[place]);
  }
  return place;
}

std::vector<Tokens> split_at_commas(Tokens tokens) {
  std::vector<Tokens> parts;
  while (!tokens.empty()) {
    const size_t comma = find_outside_brackets(tokens, ",");
    parts.push_back(tokens.first(comma));
    tokens = tokens.subspan(std::min(comma + 1, tokens.size()));
  }
  return parts;
}

Source::Source(std::string_view text) {
  require(text.size() <= kMostSourceBytes, "a file of TorchScript code is over the limit of {} MiB",
          kMostSourceBytes >> 20U);
  lines_ = logical_lines(text);
  std::string owner;
  for (size_t place = 0; place < lines_.size(); ++place) {
    const auto& [indent, tokens] = lines_[place];
    const std::string name(tokens.size() > 1 ? tokens[1].spelling.substr(0, 256) : "");
    if (indent == 0) {
      owner = tokens[0].is("class") ? name + "." : "";
    }
    if (tokens[0].is("def")) {
      functions_[owner + name] = place;
    } else if (tokens[0].is("__forward_hooks__") || tokens[0].is("__forward_pre_hooks__")) {
      functions_[owner + kHooks] = place;
    } else if (tokens[0].is("class") && tokens.size() > 3 && tokens[3].is("NamedTuple")) {
      functions_[owner + kNamedTuple] = place;
    }
  }
}

Lines Source::function(const std::string& name) const {
  const auto found = functions_.find(name);
  if (found == functions_.end()) {
    return {};
  }
  const Lines rest = Lines(lines_).subspan(found->second);
  return rest.first(1 + block_after(rest).size());
}

}  // namespace kinkbound::io::script
