#include "io/torchscript/interpreter.hpp"

#include <algorithm>
#include <cmath>

#include "io/file.hpp"
#include "io/torchscript/operators.hpp"

// NOLINTBEGIN(misc-no-recursion): Nesting limits the depth
namespace kinkbound::io::script {
namespace {

constexpr int kMostNesting = 200;
constexpr size_t kMostTokensRead = size_t{1} << 22U;

void require_known_code(bool known, Tokens tokens) {
  if (!known) {
    std::string text;
    for (const Token& token : tokens.first(std::min<size_t>(tokens.size(), 12))) {
      text += (text.empty() ? "" : " ") + std::string(token.spelling.substr(0, 40));
    }
    refuse("the TorchScript code {} is not read: export the module to ONNX", in_quotes(text));
  }
}

/// Takes a pair of brackets from the front, and returns what is between them.
Tokens take_bracketed(Tokens& tokens, std::string_view closing) {
  const size_t end = 1 + find_outside_brackets(tokens.subspan(1), closing);
  require_known_code(end < tokens.size(), tokens);
  const Tokens inside = tokens.subspan(1, end - 1);
  tokens = tokens.subspan(end + 1);
  return inside;
}

Value number_from(std::string_view spelling) {
  if (const std::optional<Index> whole = parse_number<Index>(spelling)) {
    return *whole;
  }
  const std::optional<double> real = parse_number(spelling);
  require(real.has_value(), "the TorchScript code has the number {}", in_quotes(spelling));
  return *real;
}

Value named_value(std::string_view name) {
  if (name == "None") {
    return {};
  }
  if (name == "True" || name == "False") {
    return Index{name == "True" ? 1 : 0};
  }
  return name == "inf" ? Value(HUGE_VAL) : Value(Name{std::string(name)});
}

/// "Linear", for __torch__.torch.nn.modules.linear.___torch_mangle_2.Linear.
std::string class_of(const Module& module) {
  const std::string name = python_name(*module.object);
  return name.substr(name.rfind('.') + 1);
}

}  // namespace

class Interpreter::Nesting {
 public:
  Nesting(Interpreter& owner, size_t tokens) : nesting_(owner.nesting_) {
    owner.tokens_read_ += tokens + 1;
    require(nesting_ < kMostNesting && owner.tokens_read_ <= kMostTokensRead,
            "the TorchScript code passes its limits: {} levels of calls and brackets, and {} steps",
            kMostNesting, kMostTokensRead);
    ++nesting_;
  }
  ~Nesting() { --nesting_; }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;

 private:
  int& nesting_;
};

Value Interpreter::forward(shaped::Tensor input) {
  const std::string type = python_name(*archive_.root().object);
  // Those of the modules inside it are part of the code that calls them.
  require(archive_.code(type, kHooks).empty(),
          "the TorchScript module has hooks: wrap it in a Sequential before scripting it");
  const Lines code = archive_.code(type, "forward");
  require(!code.empty(), "the TorchScript module has no forward method");
  Arguments arguments;
  arguments.positional = {archive_.root(), fresh(std::move(input))};
  modules_ = {archive_.root()};
  return call_code(code, std::move(arguments));
}

std::string Interpreter::place() const {
  const Module& module = modules_.back();
  return fmt::format("{} ({})",
                     module.path.empty() ? "the module" : "module " + in_quotes(module.path),
                     in_quotes(class_of(module)));
}

Value Interpreter::call_code(Lines code, Arguments arguments) {
  Tokens head = Tokens(code[0].tokens).subspan(std::min<size_t>(code[0].tokens.size(), 2));
  const Nesting nesting(*this, head.size() + code.size());
  require_known_code(!head.empty() && head[0].is("("), code[0].tokens);
  Scope scope;
  size_t place = 0;
  for (const Tokens parameter : split_at_commas(take_bracketed(head, ")"))) {
    require_known_code(!parameter.empty(), code[0].tokens);
    const std::string_view name = parameter[0].spelling;
    const size_t equals = find_outside_brackets(parameter, "=");
    const bool given = place < arguments.positional.size() || arguments.keywords.contains(name);
    require(given || equals < parameter.size(),
            "the code needs a further argument, {}: wrap the module in one that takes one tensor",
            in_quotes(name));
    scope[name] = given ? arguments.take(place, name) : evaluate(parameter.subspan(equals + 1), {});
    ++place;
  }
  arguments.require_all_taken();
  return run_block(code.subspan(1), scope).value_or(Value());
}

std::optional<Value> Interpreter::run_block(Lines lines, Scope& scope) {
  std::optional<Value> returned;
  bool branch_taken = false;
  while (!lines.empty() && !returned) {
    const Tokens tokens = lines[0].tokens;
    const Lines block = block_after(lines);
    const Nesting nesting(*this, tokens.size() + block.size());
    if (tokens[0].is("return")) {
      return tokens.size() == 1 ? Value() : evaluate(tokens.subspan(1), scope);
    }
    if (tokens[0].is("if") && tokens.back().is(":")) {
      branch_taken = evaluate(tokens.subspan(1, tokens.size() - 2), scope).number() != 0;
      returned = branch_taken ? run_block(block, scope) : std::nullopt;
    } else if (tokens[0].is("else")) {
      returned = branch_taken ? std::nullopt : run_block(block, scope);
    } else if (tokens[0].is("for")) {
      returned = run_loop(lines, scope);
    } else {
      require_known_code(block.empty(), tokens);
      run_statement(tokens, scope);
    }
    lines = lines.subspan(1 + block.size());
  }
  return returned;
}

std::optional<Value> Interpreter::run_loop(Lines lines, Scope& scope) {
  const Tokens tokens = lines[0].tokens;
  require_known_code(tokens.size() > 5 && tokens[2].is("in") && tokens[3].is("range"), tokens);
  const Index count = evaluate(tokens.subspan(4, tokens.size() - 5), scope).integer();
  std::optional<Value> returned;
  for (Index round = 0; round < count && !returned; ++round) {
    const Lines block = block_after(lines);
    const Nesting nesting(*this, block.size());
    scope[tokens[1].spelling] = round;
    returned = run_block(block, scope);
  }
  return returned;
}

void Interpreter::run_statement(Tokens tokens, Scope& scope) {
  const size_t equals = find_outside_brackets(tokens, "=");
  if (equals == tokens.size()) {
    evaluate(tokens, scope);  // `pass` is a name that nothing calls
    return;
  }
  const Tokens left = tokens.first(std::min(equals, find_outside_brackets(tokens, ":")));
  const std::vector<Tokens> targets = split_at_commas(left);
  for (const Tokens target : targets) {
    require(target.size() == 1, "{} changes its own state, so it is no fixed network", place());
  }
  const Value value = evaluate(tokens.subspan(equals + 1), scope);
  const std::vector<Value> values = left.size() == 1 ? std::vector{value} : value.items();
  require(values.size() == targets.size(), "shapes do not match: {} unpacks {} values into {}",
          place(), values.size(), targets.size());
  for (size_t k = 0; k < targets.size(); ++k) {
    scope[targets[k][0].spelling] = values[k];
  }
}

Value Interpreter::evaluate(Tokens tokens, const Scope& scope) {
  const Nesting nesting(*this, tokens.size());
  require_known_code(!tokens.empty(), tokens);
  if (tokens[0].is("-")) {
    const Value value = evaluate(tokens.subspan(1), scope);
    require_known_code(value.variable() == nullptr, tokens);
    return value.as<Index>() != nullptr ? Value(-value.integer()) : Value(-value.number());
  }
  Value value = take_atom(tokens, scope);
  while (!tokens.empty()) {
    value = take_suffix(value, tokens, scope);
  }
  return value;
}

Value Interpreter::take_atom(Tokens& tokens, const Scope& scope) {
  const Token token = tokens[0];
  if (token.is("(") || token.is("[")) {
    const Tokens inside = take_bracketed(tokens, token.is("(") ? ")" : "]");
    if (token.is("(") && !inside.empty() && find_outside_brackets(inside, ",") == inside.size()) {
      return evaluate(inside, scope);
    }
    std::vector<Value> items;
    for (const Tokens item : split_at_commas(inside)) {
      items.push_back(evaluate(item, scope));
    }
    return list_of(std::move(items));
  }
  require_known_code(token.kind != Token::Kind::symbol, tokens);
  tokens = tokens.subspan(1);
  if (token.kind == Token::Kind::number) {
    return number_from(token.spelling);
  }
  if (token.kind == Token::Kind::text) {
    return std::string(token.spelling.substr(0, 256));
  }
  const auto local = scope.find(token.spelling);
  return local != scope.end() ? local->second : named_value(token.spelling.substr(0, 256));
}

Value Interpreter::take_suffix(const Value& value, Tokens& tokens, const Scope& scope) {
  if (tokens[0].is(".") && tokens.size() > 1) {
    const std::string_view name = std::exchange(tokens, tokens.subspan(2))[1].spelling;
    return attribute_of(value, name);
  }
  if (tokens[0].is("[")) {
    const Index place = evaluate(take_bracketed(tokens, "]"), scope).integer();
    return value.items()[shaped::checked_axis(place, value.items().size())];
  }
  require_known_code(tokens[0].is("(") && value.as<Name>() != nullptr, tokens);
  return call(*value.as<Name>(), take_bracketed(tokens, ")"), scope);
}

Value Interpreter::attribute_of(const Value& owner, std::string_view name) {
  if (const auto* module = owner.as<Module>()) {
    const std::optional<Value> stored = archive_.attribute(*module, name);
    if (name == "training" && stored && stored->integer() != 0) {
      graph_.assume("the module was saved in training mode, and is read in eval mode");
      return Index{0};
    }
    return stored ? *stored : Name{std::string(name.substr(0, 256)), *module};
  }
  const Name* prefix = owner.as<Name>();
  require(prefix != nullptr && !prefix->self && prefix->path.size() + name.size() < 1024,
          "{} uses the attribute {}, which is not read", place(), in_quotes(name));
  if (prefix->path == "CONSTANTS" && name.size() > 1) {
    return archive_.constant(number_from(name.substr(1)).integer());
  }
  return Name{prefix->path + "." + std::string(name)};
}

Value Interpreter::call(const Name& name, Tokens listed, const Scope& scope) {
  std::vector<Tokens> parts = split_at_commas(listed);
  // Their first argument is a type.
  if (name.path == "annotate" || name.path == "unchecked_cast" || name.path == "uninitialized") {
    return parts.size() == 2 ? evaluate(parts[1], scope) : Value();
  }
  Arguments arguments;
  if (name.self) {
    arguments.positional.emplace_back(*name.self);
  }
  for (const Tokens part : parts) {
    if (part.size() > 2 && part[1].is("=")) {
      arguments.keywords[std::string(part[0].spelling)] = evaluate(part.subspan(2), scope);
    } else {
      arguments.positional.push_back(evaluate(part, scope));
    }
  }
  if (!name.self && !name.path.starts_with("__torch__.")) {
    return call_builtin(name.path, std::move(arguments));
  }
  const Lines code = name.self ? archive_.code(python_name(*name.self->object), name.path)
                               : archive_.code(name.path);
  require(!code.empty(), "{} calls {}, whose code is not read", place(), in_quotes(name.path));
  modules_.push_back(name.self.value_or(modules_.back()));
  Value result = call_code(code, std::move(arguments));
  modules_.pop_back();
  return result;
}

Value Interpreter::call_builtin(const std::string& name, Arguments arguments) {
  const Value first = arguments.take(0);
  if (name == "getattr" && arguments.take(1).as<std::string>() != nullptr) {
    return attribute_of(first, *arguments.take(1).as<std::string>());
  }
  if (name == "float" && first.as<std::string>() != nullptr) {
    const std::string& text = *first.as<std::string>();
    return text.ends_with("inf") ? Value(text[0] == '-' ? -HUGE_VAL : HUGE_VAL) : number_from(text);
  }
  const std::map<std::string_view, std::function<Value()>> conversions{
      {"int", [&] { return Value(std::trunc(first.number())).integer(); }},
      {"float", [&] { return first.number(); }},
      {"bool", [&] { return Index{first.number() != 0 ? 1 : 0}; }},
      {"ops.prim.NumToTensor", [&] { return fresh(first.tensor(), first.as<Index>() != nullptr); }},
      {"ops.prim.data", [&] { return view_of(first, first.tensor()); }},
      {"ops.prim.device", [] { return std::string("device"); }},
      {"ops.prim.unchecked_unwrap_optional", [&] { return Value(first); }}};
  const std::string bare = name.substr(name.rfind('.') + 1);
  try {
    if (const auto found = conversions.find(name); found != conversions.end()) {
      return found->second();
    }
    require(name != "ops.prim.RaiseException", "the code rejects its input");
    require(name == "torch." + bare, "it is neither affine nor a known activation");
    graph_.name(modules_.back().path);
    Value result = call_operator(graph_, bare, std::move(arguments));
    ++operators_;
    return result;
  } catch (const InputError& error) {
    refuse("operator {} in {}: {}", in_quotes(bare), place(), error.what());
  }
}

}  // namespace kinkbound::io::script
// NOLINTEND(misc-no-recursion)
