#include "formats/torchscript/interpreter.hpp"

#include <algorithm>
#include <cmath>

#include "formats/containers/file.hpp"

// NOLINTBEGIN(misc-no-recursion): Nesting limits the depth
namespace kinkbound::io::script {
namespace {

using aten::list_of;

/// torch.no_grad() and its like, which change no value.
constexpr std::string_view kGradientModes = "__torch__.torch.autograd.grad_mode.";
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
    return name == "True";
  }
  return name == "inf" ? Value(HUGE_VAL) : Value(Name{std::string(name)});
}

/// Lists are told apart only by their first item, which is enough for torch.nn.functional.
bool is_instance(const Value& value, Tokens type) {
  require_known_code(type.size() < kMostNesting, type);
  if (type[0].is("List") && type.size() > 3) {
    return value.is<aten::List>() &&
           (value.items().empty() ||
            is_instance(value.items()[0], type.subspan(2, type.size() - 3)));
  }
  if (type[0].is("(")) {
    return std::ranges::any_of(split_at_commas(take_bracketed(type, ")")), [&](Tokens each) {
      return !each.empty() && is_instance(value, each);
    });
  }
  const std::map<std::string_view, bool> kinds{{"int", value.is<Index>()},
                                               {"float", value.is<double>()},
                                               {"bool", value.is<bool>()},
                                               {"str", value.is<std::string>()},
                                               {"list", value.is<aten::List>()},
                                               {"tuple", value.is<aten::List>()},
                                               {"Tensor", value.variable() != nullptr}};
  require_known_code(
      type.size() == 1 && kinds.contains(type[0].spelling) && !value.is<aten::Unknown>(), type);
  return kinds.at(type[0].spelling);
}

/// "Linear", for __torch__.torch.nn.modules.linear.___torch_mangle_2.Linear.
std::string class_of(const Module& module) {
  const std::string name = python_name(*module.object);
  return name.substr(name.rfind('.') + 1);
}

/// Those of `forward` after the module itself and its first tensor.
std::vector<Tokens> further_parameters(Archive& archive) {
  const Lines code = archive.code(python_name(*archive.root().object), "forward");
  require(!code.empty(), "the TorchScript module has no forward method");
  Tokens head = Tokens(code[0].tokens).subspan(std::min<size_t>(code[0].tokens.size(), 2));
  require_known_code(!head.empty() && head[0].is("("), code[0].tokens);
  std::vector<Tokens> parameters = split_at_commas(take_bracketed(head, ")"));
  parameters.erase(parameters.begin(),
                   parameters.begin() + std::min<Index>(std::ssize(parameters), 2));
  return parameters;
}

size_t tensors_in(Tokens parameter) {
  return std::ranges::count_if(parameter, [](const Token& token) { return token.is("Tensor"); });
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

size_t Interpreter::further_tensors(Archive& archive, bool with_optional) {
  size_t count = 0;
  for (const Tokens parameter : further_parameters(archive)) {
    const bool is_optional = find_outside_brackets(parameter, "=") < parameter.size();
    if (tensors_in(parameter) == 0 || (is_optional && !with_optional)) {
      break;
    }
    count += tensors_in(parameter);
  }
  return count;
}

Value Interpreter::forward(std::span<const Value> inputs) {
  const std::string type = python_name(*archive_.root().object);
  // Those of the modules inside it are part of the code that calls them.
  require(archive_.code(type, kHooks).empty(),
          "the TorchScript module has hooks: wrap it in a Sequential before scripting it");
  Arguments arguments{{archive_.root(), inputs[0]}};
  inputs = inputs.subspan(1);
  for (const Tokens parameter : further_parameters(archive_)) {
    const size_t count = tensors_in(parameter);
    if (count == 0 || count > inputs.size()) {
      break;
    }
    const std::span own = std::exchange(inputs, inputs.subspan(count)).first(count);
    arguments.positional.push_back(count == 1 ? own[0] : list_of({own.begin(), own.end()}));
  }
  modules_ = {archive_.root()};
  return call_code(archive_.code(type, "forward"), std::move(arguments));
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
    const auto keyword = arguments.keywords.extract(std::string(name));
    const bool given = place < arguments.positional.size() || !keyword.empty();
    require(given || equals < parameter.size(),
            "the code needs a further argument, {}: wrap the module in one that takes one tensor",
            in_quotes(name));
    if (place < arguments.positional.size()) {
      scope[name] = arguments.positional[place];
    } else {
      scope[name] = given ? keyword.mapped() : evaluate(parameter.subspan(equals + 1), {});
    }
    ++place;
  }
  require_known_code(place >= arguments.positional.size() && arguments.keywords.empty(),
                     code[0].tokens);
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
    } else if (tokens[0].is("for") || tokens[0].is("while")) {
      returned = run_loop(lines, scope);
    } else if (tokens[0].is("with") && tokens.size() == 3) {
      const Value manager = evaluate(tokens.subspan(1, 1), scope);
      require_known_code(manager.is<Name>() && manager.as<Name>()->path.starts_with(kGradientModes),
                         tokens);
      returned = run_block(block, scope);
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
  const bool counts = tokens[0].is("for");
  require_known_code(
      counts ? tokens.size() > 5 && tokens[2].is("in") && tokens[3].is("range") : tokens.size() > 2,
      tokens);
  const Index count = counts ? evaluate(tokens.subspan(4, tokens.size() - 5), scope).integer() : 0;
  const auto goes_on = [&](Index round) {
    return counts ? round < count
                  : evaluate(tokens.subspan(1, tokens.size() - 2), scope).number() != 0;
  };
  std::optional<Value> returned;
  for (Index round = 0; !returned && goes_on(round); ++round) {
    const Lines block = block_after(lines);
    const Nesting nesting(*this, block.size());
    if (counts) {
      scope[tokens[1].spelling] = round;
    }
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
  std::vector<Value> values = evaluate_each(tokens.subspan(equals + 1), scope);
  if (find_outside_brackets(left, ",") < left.size() && values.size() == 1 &&
      !tokens.back().is(",")) {
    const Value whole = values[0];
    values = whole.is<aten::Unknown>() ? std::vector(targets.size(), whole) : whole.items();
  }
  require(values.size() == targets.size(), "shapes do not match: {} unpacks {} values into {}",
          place(), values.size(), targets.size());
  for (size_t k = 0; k < targets.size(); ++k) {
    assign(targets[k], values[k], scope);
  }
}

void Interpreter::assign(Tokens target, const Value& value, Scope& scope) {
  if (target.size() == 1) {
    scope[target[0].spelling] = value;
    return;
  }
  const bool is_attribute = target.size() > 2 && target.end()[-2].is(".");
  const Value owner = is_attribute ? evaluate(target.first(target.size() - 2), scope) : Value();
  require(owner.is<Module>(), "{} changes its own state, so it is no fixed network", place());
  const std::string_view name = target.back().spelling;
  try {
    machine_.replace_kept(archive_.attribute(*owner.as<Module>(), name).value_or(Value()), value);
  } catch (const InputError& error) {
    refuse("{}: {}", place(), error.what());
  }
  assigned_[{owner.as<Module>()->object, name}] = value;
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

std::vector<Value> Interpreter::evaluate_each(Tokens tokens, const Scope& scope) {
  std::vector<Value> values;
  for (const Tokens part : split_at_commas(tokens)) {
    values.push_back(evaluate(part, scope));
  }
  return values;
}

Value Interpreter::evaluate_dictionary(Tokens tokens, const Scope& scope) {
  std::vector<std::string> keys;
  std::vector<Value> items;
  for (const Tokens entry : split_at_commas(tokens)) {
    require_known_code(entry.size() > 2 && entry[0].kind == Token::Kind::text && entry[1].is(":"),
                       entry);
    keys.emplace_back(entry[0].spelling.substr(0, 256));
    items.push_back(evaluate(entry.subspan(2), scope));
  }
  return aten::dictionary_of(std::move(keys), std::move(items));
}

Value Interpreter::take_atom(Tokens& tokens, const Scope& scope) {
  const Token token = tokens[0];
  if (token.is("{")) {
    return evaluate_dictionary(take_bracketed(tokens, "}"), scope);
  }
  if (token.is("(") || token.is("[")) {
    const Tokens inside = take_bracketed(tokens, token.is("(") ? ")" : "]");
    if (token.is("(") && !inside.empty() && find_outside_brackets(inside, ",") == inside.size()) {
      return evaluate(inside, scope);
    }
    return list_of(evaluate_each(inside, scope));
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
    return machine_.call("getitem", {{value, evaluate(take_bracketed(tokens, "]"), scope)}},
                         place());
  }
  require_known_code(tokens[0].is("(") && value.as<Name>() != nullptr, tokens);
  return call(*value.as<Name>(), take_bracketed(tokens, ")"), scope);
}

Value Interpreter::attribute_of(const Value& owner, std::string_view name) {
  if (const auto* module = owner.as<Module>()) {
    if (const auto found = assigned_.find({module->object, name}); found != assigned_.end()) {
      return found->second;
    }
    const std::optional<Value> stored = archive_.attribute(*module, name);
    if (name == "training" && stored && stored->integer() != 0) {
      machine_.graph.assume("the module was saved in training mode, and is read in eval mode");
      return false;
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
  if (name.path.starts_with(kGradientModes)) {
    return name;
  }
  if (name.path == "isinstance" && parts.size() == 2 && !parts[1].empty()) {
    return is_instance(evaluate(parts[0], scope), parts[1]);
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
  if (code.empty() && !name.self && !archive_.code(name.path, kNamedTuple).empty()) {
    return list_of(std::move(arguments.positional));
  }
  require(!code.empty(), "{} calls {}, whose code is not read", place(), in_quotes(name.path));
  modules_.push_back(name.self.value_or(modules_.back()));
  Value result = call_code(code, std::move(arguments));
  modules_.pop_back();
  return result;
}

Value Interpreter::call_builtin(const std::string& name, Arguments arguments) {
  const std::vector<Value>& given = arguments.positional;
  const Value first = given.empty() ? Value() : given[0];
  if (name == "getattr" && given.size() == 2 && given[1].is<std::string>()) {
    return attribute_of(first, *given[1].as<std::string>());
  }
  if (name == "float" && first.is<std::string>()) {
    const std::string& text = *first.as<std::string>();
    return text.ends_with("inf") ? Value(text[0] == '-' ? -HUGE_VAL : HUGE_VAL) : number_from(text);
  }
  if (name == "ops.prim.RaiseException") {
    const auto* text = first.as<std::string>();
    refuse("the code of {} raises an error for this shape{}", place(),
           text != nullptr && !text->empty() ? ": " + in_quotes(*text) : "");
  }
  const std::map<std::string_view, std::function<Value()>> conversions{
      {"int",
       [&] {
         return Value(std::trunc(first.is_number() ? first.number()
                                                   : aten::clear_of_integers(first.number())))
             .integer();
       }},
      {"float", [&] { return first.number(); }},
      {"bool", [&] { return first.number() != 0; }},
      {"ops.prim.NumToTensor", [&] { return aten::fresh(first.tensor(), first.type()); }},
      {"ops.prim.device", [] { return std::string("device"); }},
      {"ops.prim.layout", [] { return Value(); }},
      {"ops.prim.is_nested", [] { return false; }},
      {"torch.is_autocast_enabled", [] { return false; }},
      {"torch.device", [&] { return Value(first); }},
      {"ops.prim.unchecked_unwrap_optional", [&] { return Value(first); }}};
  if (const auto found = conversions.find(name); found != conversions.end()) {
    // A number that is only printed may come from the input.
    if (first.is<aten::Unknown>() || (first.varies() && !name.starts_with("ops."))) {
      return first.varies() ? machine_.call("item", {{first}}, place()) : first;
    }
    return found->second();
  }
  const std::string bare = name.substr(name.rfind('.') + 1);
  require(name == "print" || name == "torch." + bare || name == "ops.aten." + bare ||
              name == "ops.prim." + bare,
          "operator {} in {}: it is no ATen operator, and is not read", in_quotes(bare), place());
  machine_.graph.name(modules_.back().path);
  return machine_.call(bare, std::move(arguments), place());
}

}  // namespace kinkbound::io::script
// NOLINTEND(misc-no-recursion)
