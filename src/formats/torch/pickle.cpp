#include "formats/torch/pickle.hpp"

#include <algorithm>
#include <bit>

#include "base/number.hpp"
#include "base/require.hpp"

namespace kinkbound::io {
namespace {

using PickledKind = Pickled::Kind;

constexpr size_t kMaxPickleValues = size_t{1} << 22U;
constexpr size_t kMaxPickleOpcodes = size_t{1} << 24U;
constexpr size_t kMaxPickleSteps = size_t{1} << 27U;
constexpr size_t kMaxPythonName = 256;

void require_sound_pickle(bool sound) {
  require(sound, "the pickle in the file is truncated or damaged: copy or save the file again");
}

void require_small_pickle(bool small) {
  require(small,
          "the pickle is over the limit of {} values or {} instructions: save the state_dict alone",
          kMaxPickleValues, kMaxPickleOpcodes);
}

/// The opcodes of protocols 1 to 5, under the names that Python's pickletools gives them.
class PickleMachine {
 public:
  PickleMachine(std::string_view& bytes, std::deque<Pickled>& values)
      : bytes_(bytes), values_(values) {}

  const Pickled* run() {
    for (size_t count = 0;; ++count) {
      require_small_pickle(count < kMaxPickleOpcodes);
      const char code = take(1)[0];
      if (code == '.') {  // STOP
        return pop();
      }
      require_sound_pickle(scalar(code) || container(code) || object(code) || bookkeeping(code));
    }
  }

 private:
  std::string_view take(std::uint64_t count) {
    require_sound_pickle(count <= bytes_.size());
    const std::string_view taken = bytes_.substr(0, count);
    bytes_.remove_prefix(count);
    return taken;
  }
  std::string_view line() {
    const std::string_view text = take(bytes_.find('\n'));
    take(1);
    return text;
  }
  std::uint64_t whole(size_t size) {
    std::uint64_t value = 0;
    take(size).copy(reinterpret_cast<char*>(&value), size);
    return value;
  }

  Pickled* make(Pickled value) {
    require_small_pickle(values_.size() < kMaxPickleValues);
    return &values_.emplace_back(std::move(value));
  }
  Pickled* make_text(std::string_view text) {
    return make({.kind = PickledKind::text, .text = text});
  }
  bool push(Pickled* value) {
    stack_.push_back(value);
    return true;
  }
  bool push(Pickled value) { return push(make(std::move(value))); }
  bool push_integer(std::int64_t value) {
    return push({.kind = PickledKind::integer, .integer = value});
  }
  bool push_opaque(std::string_view bytes) {
    return push({.kind = PickledKind::opaque, .bytes = bytes});
  }
  bool push_signed(std::string_view bytes) {
    if (bytes.size() > sizeof(std::int64_t)) {
      return push_opaque(bytes);
    }
    std::int64_t value = !bytes.empty() && (bytes.back() & 0x80) != 0 ? -1 : 0;
    bytes.copy(reinterpret_cast<char*>(&value), bytes.size());
    return push_integer(value);
  }
  bool push_decimal(std::string_view text) {
    // Python 2 ends a long integer with L.
    const auto value = parse_number<std::int64_t>(text.substr(0, text.find('L')));
    return value ? push_integer(*value) : push_opaque(text);
  }
  bool push_real() {
    const std::uint64_t bits = __builtin_bswap64(whole(8));
    return push({.kind = PickledKind::real, .real = std::bit_cast<double>(bits)});
  }
  bool push_sequence(std::vector<Pickled*> items) {
    return push({.kind = PickledKind::sequence, .items = std::move(items)});
  }
  bool push_global(std::vector<Pickled*> parts) {
    return parts[0]->kind == PickledKind::text && parts[1]->kind == PickledKind::text &&
           push({.kind = PickledKind::global, .items = std::move(parts)});
  }
  bool push_object(const std::vector<Pickled*>& parts) {
    return parts[1]->kind == PickledKind::sequence &&
           push({.kind = PickledKind::object, .maker = parts[0], .arguments = parts[1]});
  }

  [[nodiscard]] size_t height() const {
    return stack_.size() - (marks_.empty() ? 0 : marks_.back());
  }
  Pickled* top() {
    require_sound_pickle(height() > 0);
    return stack_.back();
  }
  Pickled* pop() { return pop(1)[0]; }
  std::vector<Pickled*> pop(size_t count) {
    require_sound_pickle(count <= height());
    std::vector<Pickled*> items(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }
  std::vector<Pickled*> pop_marked() {
    require_sound_pickle(!marks_.empty());
    std::vector<Pickled*> items = pop(height());
    marks_.pop_back();
    return items;
  }

  bool append(const std::vector<Pickled*>& items) {
    Pickled& list = *top();
    if (list.kind == PickledKind::sequence) {
      list.items.insert(list.items.end(), items.begin(), items.end());
    }
    return list.kind == PickledKind::sequence || list.kind == PickledKind::object;
  }
  bool set_items(const std::vector<Pickled*>& items) {
    Pickled& target = *top();
    require_sound_pickle(items.size() % 2 == 0 && (target.kind == PickledKind::dictionary ||
                                                   target.kind == PickledKind::object));
    target.items.insert(target.items.end(), items.begin(), items.end());
    return true;
  }
  bool build(const Pickled* state) {
    // Beside slots, the attributes come first in a pair.
    const bool has_slots = state->kind == PickledKind::sequence && state->items.size() == 2;
    top()->state = has_slots ? state->items[0] : state;
    return top()->kind == PickledKind::object;
  }
  bool remember(std::uint64_t place) {
    require_small_pickle(place < kMaxPickleValues);
    memo_.resize(std::max<size_t>(memo_.size(), place + 1));
    remembered_ += memo_[place] == nullptr ? 1 : 0;
    memo_[place] = top();
    return true;
  }
  bool recall(std::uint64_t place) {
    return place < memo_.size() && memo_[place] != nullptr && push(memo_[place]);
  }

  // Each of these returns false for an opcode that is misused, or is not its own.
  bool scalar(char code) {
    switch (code) {
      case 'N':  // NONE
        return push(Pickled{});
      case '\x88':  // NEWTRUE
      case '\x89':  // NEWFALSE
        return push({.kind = Pickled::Kind::integer,
                     .integer = code == '\x88' ? 1 : 0,
                     .is_boolean = true});
      case 'I':  // INT
      case 'L':  // LONG
        return push_decimal(line());
      case 'J':  // BININT
        return push_signed(take(4));
      case 'K':  // BININT1
        return push_integer(static_cast<std::int64_t>(whole(1)));
      case 'M':  // BININT2
        return push_integer(static_cast<std::int64_t>(whole(2)));
      case '\x8a':  // LONG1
        return push_signed(take(whole(1)));
      case '\x8b':  // LONG4
        return push_signed(take(whole(4)));
      case 'G':  // BINFLOAT
        return push_real();
      case 'U':     // SHORT_BINSTRING
      case '\x8c':  // SHORT_BINUNICODE
        return push(make_text(take(whole(1))));
      case 'T':  // BINSTRING
      case 'X':  // BINUNICODE
        return push(make_text(take(whole(4))));
      case '\x8d':  // BINUNICODE8
        return push(make_text(take(whole(8))));
      case 'C':     // SHORT_BINBYTES
      case '\x82':  // EXT1
        return push_opaque(take(code == 'C' ? whole(1) : 1));
      case 'B':     // BINBYTES
      case '\x84':  // EXT4
        return push_opaque(take(code == 'B' ? whole(4) : 4));
      case '\x83':  // EXT2
        return push_opaque(take(2));
      case '\x8e':  // BINBYTES8
      case '\x96':  // BYTEARRAY8
        return push_opaque(take(whole(8)));
      default:
        return false;
    }
  }

  bool container(char code) {
    switch (code) {
      case ')':     // EMPTY_TUPLE
      case ']':     // EMPTY_LIST
      case '\x8f':  // EMPTY_SET
        return push_sequence({});
      case '\x85':  // TUPLE1
      case '\x86':  // TUPLE2
      case '\x87':  // TUPLE3
        return push_sequence(pop(code - '\x84'));
      case 't':     // TUPLE
      case 'l':     // LIST
      case '\x91':  // FROZENSET
        return push_sequence(pop_marked());
      case 'a':  // APPEND
        return append(pop(1));
      case 'e':     // APPENDS
      case '\x90':  // ADDITEMS
        return append(pop_marked());
      case '}':  // EMPTY_DICT
        return push({.kind = PickledKind::dictionary});
      case 's':  // SETITEM
        return set_items(pop(2));
      case 'u':  // SETITEMS
        return set_items(pop_marked());
      default:
        return false;
    }
  }

  bool object(char code) {
    switch (code) {
      case 'c':  // GLOBAL
        return push_global({make_text(line()), make_text(line())});
      case '\x93':  // STACK_GLOBAL
        return push_global(pop(2));
      case 'R':     // REDUCE
      case '\x81':  // NEWOBJ
        return push_object(pop(2));
      case '\x92':  // NEWOBJ_EX
        return push_object(pop(3));
      case 'b':  // BUILD
        return build(pop());
      case 'Q':  // BINPERSID
        return push({.kind = PickledKind::persistent, .arguments = pop()});
      default:
        return false;
    }
  }

  bool bookkeeping(char code) {
    switch (code) {
      case '\x80':  // PROTO
        require(whole(1) <= 5, "the pickle's protocol is above 5: save with pickle_protocol=2");
        return true;
      case '\x95':  // FRAME
        return whole(8) <= bytes_.size();
      case '(':  // MARK
        marks_.push_back(stack_.size());
        return true;
      case '0':  // POP, which takes a mark if that is on top
      case '1':  // POP_MARK
        static_cast<void>(code == '0' && height() > 0 ? pop(1) : pop_marked());
        return true;
      case '2':  // DUP
        return push(top());
      case 'q':  // BINPUT
        return remember(whole(1));
      case 'r':  // LONG_BINPUT
        return remember(whole(4));
      case '\x94':  // MEMOIZE
        return remember(remembered_);
      case 'h':  // BINGET
        return recall(whole(1));
      case 'j':  // LONG_BINGET
        return recall(whole(4));
      default:
        return false;
    }
  }

  std::string_view& bytes_;
  std::deque<Pickled>& values_;
  std::vector<Pickled*> stack_;
  std::vector<size_t> marks_;
  std::vector<Pickled*> memo_;
  size_t remembered_ = 0;
};

std::string global_name(const Pickled& value) {
  // The old format wraps the first mention of a class as ("module", class, file, source).
  const bool wrapped = value.kind == PickledKind::persistent &&
                       value.arguments->items.size() >= 2 &&
                       value.arguments->items[0]->text == "module";
  const Pickled& global = wrapped ? *value.arguments->items[1] : value;
  if (global.kind != PickledKind::global) {
    return "";
  }
  return fmt::format("{}.{}", global.items[0]->text.substr(0, kMaxPythonName),
                     global.items[1]->text.substr(0, kMaxPythonName));
}

}  // namespace

Pickle::Pickle(std::string_view& bytes) : root_(PickleMachine(bytes, values_).run()) {}

void Pickle::spend(size_t steps) const {
  steps_ += steps;
  require(steps_ <= kMaxPickleSteps,
          "the pickle repeats its parts past the limit of {} steps: save the state_dict alone",
          kMaxPickleSteps);
}

std::vector<Pickle::Entry> Pickle::entries(const Pickled* dictionary) const {
  std::vector<Entry> found;
  if (dictionary == nullptr ||
      (dictionary->kind != PickledKind::dictionary && dictionary->kind != PickledKind::object)) {
    return found;
  }
  // Python 2 passes an OrderedDict its entries as a list of pairs.
  if (dictionary->kind == PickledKind::object && dictionary->arguments->items.size() == 1 &&
      python_name(*dictionary) == "collections.OrderedDict") {
    for (const Pickled* pair : dictionary->arguments->items[0]->items) {
      require_sound_pickle(pair->items.size() == 2);
      found.push_back({pair->items[0], pair->items[1]});
    }
  }
  for (size_t i = 0; i < dictionary->items.size(); i += 2) {
    found.push_back({dictionary->items[i], dictionary->items[i + 1]});
  }
  spend(found.size() + 1);
  return found;
}

const Pickled* Pickle::find(const Pickled* dictionary, std::string_view key) const {
  const Pickled* last = nullptr;
  for (const Entry& entry : entries(dictionary)) {
    if (entry.key->kind == PickledKind::text && entry.key->text == key) {
      last = entry.value;
    }
  }
  return last;
}

std::string python_name(const Pickled& value) {
  if (value.kind != PickledKind::object) {
    return global_name(value);
  }
  const std::string maker = global_name(*value.maker);
  // Protocol 1 makes objects through this function.
  const bool indirect = (maker == "copy_reg._reconstructor" || maker == "copyreg._reconstructor") &&
                        !value.arguments->items.empty();
  return indirect ? global_name(*value.arguments->items[0]) : maker;
}

}  // namespace kinkbound::io
