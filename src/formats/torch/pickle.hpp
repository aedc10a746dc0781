// Python's pickle format, read as plain data. Nothing is imported or called: a class or function
// is only its name, and a call is only a record of its arguments.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace kinkbound::io {

struct Pickled {
  enum class Kind : std::uint8_t {
    none,
    integer,  ///< Booleans too.
    real,
    text,
    sequence,    ///< A tuple, list or set.
    dictionary,  ///< `items` are keys and values by turns.
    global,      ///< `items` are the module and the name.
    object,      ///< `maker` called with `arguments`, then given `state`, and `items` as above.
    persistent,  ///< `arguments` name something outside the pickle.
    opaque,
  };
  Kind kind = Kind::none;
  std::int64_t integer = 0;
  double real = 0;
  std::string_view text{};
  std::vector<Pickled*> items{};
  const Pickled* maker = nullptr;
  const Pickled* arguments = nullptr;
  const Pickled* state = nullptr;
  /// Of an opaque value, such as a bytes object.
  std::string_view bytes{};
  /// Of an integer: it is True or False, as pickles from protocol 2 on tell.
  bool is_boolean = false;
};

/// Owns its values side by side, so that sharing, cycles and depth cost nothing to destroy.
class Pickle {
 public:
  struct Entry {
    const Pickled* key;
    const Pickled* value;
  };

  /// Reads one pickle, and drops it from the front of `bytes`. Texts point into those bytes.
  explicit Pickle(std::string_view& bytes);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  [[nodiscard]] const Pickled& root() const { return *root_; }
  [[nodiscard]] const std::deque<Pickled>& values() const { return values_; }

  /// Of a dictionary or of a subclass's object. Empty for anything else, and for null.
  [[nodiscard]] std::vector<Entry> entries(const Pickled* dictionary) const;
  /// Null if there is no such key.
  [[nodiscard]] const Pickled* find(const Pickled* dictionary, std::string_view key) const;
  [[nodiscard]] const Pickled* attribute(const Pickled& object, std::string_view name) const {
    return find(object.state, name);
  }

  /// Counts work against a limit, which ends any walk that shared values would make endless.
  void spend(size_t steps) const;

 private:
  std::deque<Pickled> values_;
  const Pickled* root_ = nullptr;
  mutable size_t steps_ = 0;
};

/// "module.name" of a global, or of the class or function that made an object. Else empty.
std::string python_name(const Pickled& value);

}  // namespace kinkbound::io
