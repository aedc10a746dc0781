// The Python that torch.jit.save prints, cut into lines and tokens. Only the lines that a forward
// pass reaches are ever parsed further.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kinkbound::io::script {

struct Token {
  enum class Kind : std::uint8_t { name, number, text, symbol };
  Kind kind;
  /// A text is without its quotes.
  std::string_view spelling;

  /// Whether it is this name or symbol.
  [[nodiscard]] bool is(std::string_view word) const {
    return kind != Kind::text && spelling == word;
  }
};
using Tokens = std::span<const Token>;

/// One statement, which open brackets may carry over several lines.
struct Line {
  size_t indent = 0;
  std::vector<Token> tokens;
};
using Lines = std::span<const Line>;

/// The lines after the first that are indented further than it.
Lines block_after(Lines lines);
/// The parts between the commas that no bracket encloses, without an empty last one.
std::vector<Tokens> split_at_commas(Tokens tokens);
/// The first `symbol` that no bracket encloses, or else the end.
size_t find_outside_brackets(Tokens tokens, std::string_view symbol);

/// As the name of a method, this finds the line that lists a class's hooks.
constexpr const char* kHooks = "<hooks>";
/// This finds the first line of a class that is a NamedTuple.
constexpr const char* kNamedTuple = "<tuple>";

/// One file under code/. It points into `text`.
class Source {
 public:
  /// Throws InputError.
  explicit Source(std::string_view text);

  /// The `def` line and the body of "function" or "Class.method". Empty if there is none.
  [[nodiscard]] Lines function(const std::string& name) const;

 private:
  std::vector<Line> lines_;
  std::map<std::string, size_t> functions_;
};

}  // namespace kinkbound::io::script
