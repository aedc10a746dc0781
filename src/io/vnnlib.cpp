// The input box of a VNN-LIB file, which is written in SMT-LIB's S-expressions.
#include "io/vnnlib.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <set>

#include "io/elements.hpp"
#include "io/file.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound {
namespace {

constexpr int kMaxVnnlibDepth = 64;
constexpr size_t kMaxVnnlibBytes = size_t{256} << 20;

/// An atom, or a list whose first atom is `head`.
struct Expression {
  std::string_view head;
  std::vector<Expression> operands;
  bool is_list = false;
  Index line = 0;
};

class ExpressionReader {
 public:
  explicit ExpressionReader(std::string_view text) : text_(text) {}

  /// Skips blanks and comments.
  bool at_end() {
    while (!text_.empty() && kGaps.find(text_[0]) != std::string_view::npos) {
      line_ += text_[0] == '\n' || (text_[0] == '\r' && !text_.starts_with("\r\n")) ? 1 : 0;
      text_.remove_prefix(text_[0] == ';' ? std::min(text_.find_first_of("\r\n"), text_.size())
                                          : 1);
    }
    return text_.empty();
  }

  // NOLINTNEXTLINE(misc-no-recursion): the depth is bounded
  Expression next(int depth = 0) {
    require(depth <= kMaxVnnlibDepth, "line {}: the nesting is over the limit of {}", line_,
            kMaxVnnlibDepth);
    Expression expression;
    expression.line = line_;
    expression.is_list = take('(');
    expression.head = atom();
    while (expression.is_list && !take(')')) {
      require(!at_end(), "line {}: a parenthesis is never closed: is the file truncated?",
              expression.line);
      expression.operands.push_back(next(depth + 1));
    }
    return expression;
  }

 private:
  static constexpr std::string_view kGaps = " \t\r\n;";

  bool take(char letter) {
    const bool found = !at_end() && text_[0] == letter;
    text_.remove_prefix(found ? 1 : 0);
    return found;
  }

  std::string_view atom() {
    require(!at_end(), "line {}: the file is truncated", line_);
    const std::string_view word = text_.substr(0, text_.find_first_of(" \t\r\n;()"));
    require(!word.empty(), "line {}: expected a name or a number, not '{}'", line_, text_[0]);
    text_.remove_prefix(word.size());
    return word;
  }

  std::string_view text_;
  Index line_ = 1;
};

struct InputRange {
  double lower = -HUGE_VAL;
  double upper = HUGE_VAL;
  bool operator==(const InputRange&) const = default;
};
using InputRanges = std::map<Index, InputRange>;

void narrow_range(InputRange& range, const InputRange& other) {
  range = {std::max(range.lower, other.lower), std::min(range.upper, other.upper)};
}

std::optional<Index> variable_number(const Expression& term, std::string_view prefix) {
  if (term.is_list || !term.head.starts_with(prefix)) {
    return std::nullopt;
  }
  Index number = 0;
  const char* last = term.head.data() + term.head.size();
  const auto [end, error] = std::from_chars(term.head.data() + prefix.size(), last, number);
  return error == std::errc() && end == last && number >= 0 ? std::optional(number) : std::nullopt;
}

// NOLINTBEGIN(misc-no-recursion): the reader bounds the depth
bool mentions_input(const Expression& term) {
  return variable_number(term, "X_") || std::ranges::any_of(term.operands, mentions_input);
}

std::optional<double> constant_term(const Expression& term) {
  if (!term.is_list) {
    const std::optional<double> value = io::parse_number(term.head);
    return value && std::isfinite(*value) ? value : std::nullopt;
  }
  if (term.head == "-" && term.operands.size() == 1) {
    if (const std::optional<double> value = constant_term(term.operands[0])) {
      return -*value;
    }
  }
  return std::nullopt;
}

void add_comparison(const Expression& formula, const Expression& left, const Expression& right,
                    InputRanges& ranges) {
  const bool input_first = mentions_input(left);
  if (!input_first && !mentions_input(right)) {
    return;
  }
  const std::optional<Index> input = variable_number(input_first ? left : right, "X_");
  const std::optional<double> bound = constant_term(input_first ? right : left);
  if (!input || !bound) {
    refuse("line {}: this constraint does not compare one input with a number: only boxes are read",
           formula.line);
  }
  InputRange range{*bound, *bound};
  if (formula.head != "=" && formula.head.starts_with('<') == input_first) {
    range.lower = -HUGE_VAL;
  } else if (formula.head != "=") {
    range.upper = HUGE_VAL;
  }
  narrow_range(ranges[*input], range);
}

void add_formula(const Expression& formula, InputRanges& ranges);

void add_disjunction(const Expression& formula, InputRanges& ranges) {
  InputRanges first;
  add_formula(formula.operands[0], first);
  for (size_t i = 1; i < formula.operands.size(); ++i) {
    InputRanges other;
    add_formula(formula.operands[i], other);
    require(other == first,
            "line {}: this 'or' joins different input boxes: put each in a file of its own",
            formula.line);
  }
  for (const auto& [input, range] : first) {
    narrow_range(ranges[input], range);
  }
}

void add_formula(const Expression& formula, InputRanges& ranges) {
  static const std::set<std::string_view> comparisons = {"<=", ">=", "=", "<", ">"};
  const std::vector<Expression>& operands = formula.operands;
  if (!mentions_input(formula)) {
    return;
  }
  if (formula.head == "and") {
    for (const Expression& operand : operands) {
      add_formula(operand, ranges);
    }
  } else if (formula.head == "or") {
    add_disjunction(formula, ranges);
  } else if (comparisons.contains(formula.head) && operands.size() >= 2) {
    for (size_t i = 1; i < operands.size(); ++i) {
      add_comparison(formula, operands[i - 1], operands[i], ranges);
    }
  } else {
    refuse("line {}: {} on the inputs is not read: only boxes are", formula.line,
           in_quotes(formula.head));
  }
}
// NOLINTEND(misc-no-recursion)

Domain declared_box(const std::set<Index>& declared, InputRanges& ranges) {
  require(!declared.empty(), "no inputs X_0, X_1, ... are declared: is this a VNN-LIB file?");
  for (const auto& [input, range] : ranges) {
    require(declared.contains(input), "X_{} is used but not declared", input);
  }
  Vector lower(declared.size());
  Vector upper(declared.size());
  for (Index input = 0; input < lower.size(); ++input) {
    require(declared.contains(input), "X_{} is not declared, but later inputs are", input);
    const InputRange range = ranges[input];
    require(std::isfinite(range.lower) && std::isfinite(range.upper),
            "X_{} has no {} bound: every input needs both", input,
            std::isfinite(range.lower) ? "upper" : "lower");
    require(range.lower <= range.upper, "the box is empty: X_{} must be at least {} and at most {}",
            input, range.lower, range.upper);
    lower[input] = range.lower;
    upper[input] = range.upper;
  }
  return Domain::box(std::move(lower), std::move(upper));
}

Domain parse_vnnlib(std::string_view text) {
  static const std::set<std::string_view> harmless = {"set-logic", "check-sat", "get-model",
                                                      "exit"};
  require(text.size() <= kMaxVnnlibBytes, "the file is over the limit of 256 MiB");
  std::set<Index> declared;
  InputRanges ranges;
  for (ExpressionReader reader(text); !reader.at_end();) {
    const Expression command = reader.next();
    if (command.head == "declare-const" && command.operands.size() == 2) {
      const Expression& name = command.operands[0];
      if (const std::optional<Index> input = variable_number(name, "X_")) {
        declared.insert(*input);
      } else if (!variable_number(name, "Y_")) {
        refuse("line {}: the variable {} is neither an input X_i nor an output Y_j", command.line,
               in_quotes(name.head));
      }
    } else if (command.head == "assert" && command.operands.size() == 1) {
      add_formula(command.operands[0], ranges);
    } else if (!harmless.contains(command.head)) {
      refuse("line {}: expected (declare-const NAME Real) or (assert FORMULA) of VNN-LIB 1, not {}",
             command.line, in_quotes(command.head));
    }
  }
  return declared_box(declared, ranges);
}

}  // namespace

Domain io::vnnlib_box(std::string_view text) { return parse_vnnlib(text); }

Domain read_vnnlib(const std::filesystem::path& path) { return parse_file(path, parse_vnnlib); }

}  // namespace kinkbound
