// The input boxes of a VNN-LIB file of version 1 or 2, which is written in SMT-LIB's S-expressions.
#include "data/vnnlib.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/number.hpp"
#include "formats/containers/file.hpp"
#include "formats/containers/gzip.hpp"
#include "kinkbound/io.hpp"
#include "lower/elements.hpp"

namespace kinkbound {
namespace {

constexpr int kMaxVnnlibDepth = 64;
constexpr size_t kMaxVnnlibBytes = size_t{256} << 20;
constexpr size_t kMaxVnnlibBoxes = size_t{1} << 16;
/// The bounds of all boxes together, and those that are copied on the way to them.
constexpr Index kMaxVnnlibBounds = Index{1} << 24;

/// An atom, or a list whose first atom is `head`.
struct Expression {
  std::string_view head;
  /// What stands in square brackets after the atom: a shape, or an index.
  std::optional<std::string_view> brackets;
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
    if (take('[')) {
      const size_t end = text_.find(']');
      require(end != std::string_view::npos, "line {}: a bracket is never closed", line_);
      expression.brackets = text_.substr(0, end);
      text_.remove_prefix(end + 1);
    }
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
    const std::string_view word = text_.substr(0, text_.find_first_of(" \t\r\n;()["));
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
  bool operator<(const InputRange& other) const {
    return lower != other.lower ? lower < other.lower : upper < other.upper;
  }
};
using io::Shape;
using InputRanges = std::map<Index, InputRange>;
/// A union.
using InputBoxes = std::vector<InputRanges>;

Shape bracketed_numbers(const Expression& term) {
  Shape numbers;
  std::string_view rest = term.brackets.value_or("");
  for (size_t start = 0; (start = rest.find_first_not_of(", \t\r\n")) != std::string_view::npos;) {
    const std::string_view word = rest.substr(start, rest.find_first_of(", \t\r\n", start) - start);
    const std::optional<Index> number = parse_number<Index>(word);
    if (!number || *number < 0) {
      refuse("line {}: {} in square brackets is no count", term.line, in_quotes(word));
    }
    numbers.push_back(*number);
    rest.remove_prefix(start + word.size());
  }
  return numbers;
}

std::optional<Index> variable_number(const Expression& term, std::string_view prefix) {
  if (term.is_list || !term.head.starts_with(prefix)) {
    return std::nullopt;
  }
  const std::optional<Index> number = parse_number<Index>(term.head.substr(prefix.size()));
  return number >= 0 ? number : std::nullopt;
}

/// Version 1 calls them X_0, X_1, ... Version 2 declares tensors, which are flattened and joined.
class VnnlibInputs {
 public:
  void declare_constant(const Expression& name) {
    if (const std::optional<Index> input = variable_number(name, "X_")) {
      numbered_.insert(*input);
    } else if (!variable_number(name, "Y_")) {
      refuse("line {}: the variable {} is neither an input X_i nor an output Y_j", name.line,
             in_quotes(name.head));
    }
  }

  void declare_network(const Expression& network) {
    require(tensors_.empty(), "line {}: a property of several networks is not read", network.line);
    bool named_nodes = false;
    for (const Expression& part : network.operands) {
      if (part.head != "declare-input") {
        continue;
      }
      require(part.operands.size() >= 2 && part.operands[1].brackets,
              "line {}: expected (declare-input NAME TYPE [SHAPE])", part.line);
      const Shape shape = bracketed_numbers(part.operands[1]);
      require(tensors_.try_emplace(part.operands[0].head, entries_, shape).second,
              "line {}: {} is declared twice", part.line, in_quotes(part.operands[0].head));
      entries_ += io::element_count(shape);
      named_nodes = named_nodes || part.operands.size() > 2;
    }
    require(tensors_.size() == 1 || !named_nodes,
            "line {}: several inputs are read only in the network's order, with no ONNX names",
            network.line);
  }

  [[nodiscard]] Index count() const {
    require(numbered_.empty() != tensors_.empty(),
            "no inputs X_0, X_1, ... are declared, or no one network: is this a VNN-LIB file?");
    for (Index input = 0; input < std::ssize(numbered_); ++input) {
      require(numbered_.contains(input), "X_{} is not declared, but later inputs are", input);
    }
    return entries_ + std::ssize(numbered_);
  }

  /// For a message.
  [[nodiscard]] std::string name(Index input) const {
    return fmt::format("{}{}", tensors_.empty() ? "X_" : "input ", input);
  }

  /// The input that `term` is, if any.
  [[nodiscard]] std::optional<Index> find(const Expression& term) const {
    if (tensors_.empty()) {
      return variable_number(term, "X_");
    }
    const auto found = tensors_.find(term.head);
    if (term.is_list || found == tensors_.end()) {
      return std::nullopt;
    }
    const auto& [first, shape] = found->second;
    const Shape index = bracketed_numbers(term);
    require(std::ranges::equal(index, shape, std::less()), "line {}: the index of {} is outside {}",
            term.line, in_quotes(term.head), io::shape_text(shape));
    Index place = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      place = place * shape[axis] + index[axis];
    }
    return first + place;
  }

 private:
  std::set<Index> numbered_;
  /// Each one's first input and shape.
  std::map<std::string_view, std::pair<Index, Shape>> tensors_;
  Index entries_ = 0;
};

// NOLINTBEGIN(misc-no-recursion): the reader bounds the depth
std::optional<double> constant_term(const Expression& term) {
  if (!term.is_list) {
    const std::optional<double> value = parse_number(term.head);
    return value && std::isfinite(*value) ? value : std::nullopt;
  }
  if (term.head == "-" && term.operands.size() == 1) {
    if (const std::optional<double> value = constant_term(term.operands[0])) {
      return -*value;
    }
  }
  return std::nullopt;
}

/// Puts the constraints on the inputs into disjunctive normal form.
class VnnlibBoxes {
 public:
  explicit VnnlibBoxes(const VnnlibInputs& inputs) : inputs_(inputs) {}

  /// Leaves of `boxes` the points at which the outputs may satisfy `formula`.
  void restrict(InputBoxes& boxes, const Expression& formula) {
    static const std::set<std::string_view> comparisons = {"<=", ">=", "=", "==", "<", ">"};
    const std::vector<Expression>& operands = formula.operands;
    if (!mentions_input(formula)) {
      return;
    }
    if (formula.head == "and") {
      for (const Expression& operand : operands) {
        restrict(boxes, operand);
      }
    } else if (formula.head == "or") {
      boxes = branched(boxes, formula);
    } else if (comparisons.contains(formula.head) && operands.size() >= 2) {
      for (size_t i = 1; i < operands.size(); ++i) {
        compare(boxes, formula, operands[i - 1], operands[i]);
      }
    } else {
      refuse("line {}: {} on the inputs is not read: only boxes are", formula.line,
             in_quotes(formula.head));
    }
  }

 private:
  [[nodiscard]] bool mentions_input(const Expression& term) const {
    return inputs_.find(term) || std::ranges::any_of(term.operands, [&](const Expression& operand) {
             return mentions_input(operand);
           });
  }

  void spend(size_t bounds) {
    work_ += static_cast<Index>(bounds);
    require(work_ <= kMaxVnnlibBounds, "the boxes are over the limit of {} bounds in all",
            kMaxVnnlibBounds);
  }

  InputBoxes branched(const InputBoxes& boxes, const Expression& disjunction) {
    InputBoxes joined;
    std::set<InputRanges> seen;
    for (const Expression& operand : disjunction.operands) {
      for (const InputRanges& box : boxes) {
        spend(box.size() + 1);
      }
      InputBoxes branch = boxes;
      restrict(branch, operand);
      for (InputRanges& box : branch) {
        if (seen.insert(box).second) {
          joined.push_back(std::move(box));
        }
      }
      require(joined.size() <= kMaxVnnlibBoxes, "line {}: the union is over the limit of {} boxes",
              disjunction.line, kMaxVnnlibBoxes);
    }
    return joined;
  }

  /// The input and its factor in X, (- X) or (* NUMBER X).
  [[nodiscard]] std::pair<std::optional<Index>, double> multiple(const Expression& term) const {
    const std::vector<Expression>& operands = term.operands;
    if (term.head == "-" && operands.size() == 1) {
      return {inputs_.find(operands[0]), -1};
    }
    if (term.head == "*" && operands.size() == 2) {
      const size_t place = inputs_.find(operands[0]) ? 0 : 1;
      return {inputs_.find(operands[place]), constant_term(operands[1 - place]).value_or(0)};
    }
    return {inputs_.find(term), 1};
  }

  void compare(InputBoxes& boxes, const Expression& formula, const Expression& left,
               const Expression& right) {
    const bool input_first = mentions_input(left);
    if (!input_first && !mentions_input(right)) {
      return;
    }
    const auto [input, factor] = multiple(input_first ? left : right);
    const std::optional<double> bound = constant_term(input_first ? right : left);
    if (!input || !bound || factor == 0) {
      refuse(
          "line {}: this constraint does not compare one input with a number: only boxes are read",
          formula.line);
    }
    const bool equal = formula.head.starts_with('=');
    const bool at_most = (formula.head.starts_with('<') == input_first) == (factor > 0);
    const double end = *bound / factor + 0.0;  // never -0
    spend(boxes.size());
    for (InputRanges& box : boxes) {
      InputRange& range = box[*input];
      range.lower = equal || !at_most ? std::max(range.lower, end) : range.lower;
      range.upper = equal || at_most ? std::min(range.upper, end) : range.upper;
    }
  }

  const VnnlibInputs& inputs_;
  Index work_ = 0;
};
// NOLINTEND(misc-no-recursion)

/// With `one_of_many`, none if the box has no two points.
std::optional<Domain> bounded_box(const VnnlibInputs& inputs, Index count,
                                  const InputRanges& ranges, bool one_of_many) {
  const Index last = ranges.empty() ? -1 : ranges.rbegin()->first;
  require(last < count, "X_{} is used but not declared", last);
  std::vector<double> lower;
  std::vector<double> upper;
  for (Index input = 0; input < count; ++input) {
    const InputRange range = ranges.contains(input) ? ranges.at(input) : InputRange();
    if (!std::isfinite(range.lower) || !std::isfinite(range.upper)) {
      refuse("{} has no {} bound: every input needs both", inputs.name(input),
             std::isfinite(range.lower) ? "upper" : "lower");
    }
    if (range.lower > range.upper) {
      require(one_of_many, "the box is empty: {} must be at least {} and at most {}",
              inputs.name(input), range.lower, range.upper);
      return std::nullopt;
    }
    lower.push_back(range.lower);
    upper.push_back(range.upper);
  }
  if (one_of_many && lower == upper) {
    return std::nullopt;
  }
  return Domain::box(Eigen::Map<Vector>(lower.data(), count),
                     Eigen::Map<Vector>(upper.data(), count));
}

std::vector<Domain> parse_vnnlib(std::string_view text) {
  static const std::set<std::string_view> harmless = {"set-logic", "check-sat", "get-model", "exit",
                                                      "vnnlib-version"};
  require(text.size() <= kMaxVnnlibBytes, "the file is over the limit of 256 MiB");
  VnnlibInputs inputs;
  VnnlibBoxes constraints(inputs);
  InputBoxes boxes(1);
  for (ExpressionReader reader(text); !reader.at_end();) {
    const Expression command = reader.next();
    if (command.head == "declare-const" && command.operands.size() == 2) {
      inputs.declare_constant(command.operands[0]);
    } else if (command.head == "declare-network") {
      inputs.declare_network(command);
    } else if (command.head == "assert" && command.operands.size() == 1) {
      constraints.restrict(boxes, command.operands[0]);
    } else if (!harmless.contains(command.head)) {
      refuse("line {}: expected declare-const, declare-network or (assert FORMULA), not {}",
             command.line, in_quotes(command.head));
    }
  }
  const Index count = inputs.count();
  std::vector<Domain> domains;
  std::set<InputRanges> seen;
  for (const InputRanges& box : boxes) {
    std::optional<Domain> domain = bounded_box(inputs, count, box, boxes.size() > 1);
    if (domain && seen.insert(box).second) {
      domains.push_back(std::move(*domain));
    }
  }
  require(!domains.empty(), "each box of the union is empty or a single point");
  return domains;
}

}  // namespace

std::vector<Domain> io::vnnlib_boxes(std::string_view text) {
  return is_gzip(text) ? parse_vnnlib(gunzip(text)) : parse_vnnlib(text);
}

std::vector<Domain> read_vnnlib_union(const std::filesystem::path& path) {
  return parse_file(path, io::vnnlib_boxes);
}

Domain read_vnnlib(const std::filesystem::path& path) {
  const std::vector<Domain> boxes = read_vnnlib_union(path);
  require(boxes.size() == 1, "{}: it joins {} different input boxes, where only one is taken",
          path.string(), boxes.size());
  return boxes[0];
}

}  // namespace kinkbound
