// What every binding of a command needs. To add one, write a file with a `Binding`.
#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "cli/arguments.hpp"
#include "kinkbound/question.hpp"
#include "kinkbound/run_control.hpp"
#include "python/convert.hpp"
#include "report/html.hpp"

namespace kinkbound::python {

/// A global of this type has `define` add its functions to kinkbound._core on import.
struct Binding {
  explicit Binding(void (*define)(nb::module_&));
};

/// Sets `_core.DEFAULTS[command][keyword]`, which Python's signatures show.
void set_default(nb::module_& module, const char* command, const char* keyword, nb::handle value);

struct Reports {
  std::string text;
  std::string json;
  /// For a notebook. If empty: the text, and then `figure`.
  report::Html html{};
  report::Html figure{};
};

/// The other side of a kinkbound._call.Call.
class Call {
 public:
  explicit Call(nb::handle call);

  /// The keywords, under the command line's names.
  [[nodiscard]] const cli::Arguments& arguments() const { return arguments_; }
  [[nodiscard]] Domain domain() const;
  [[nodiscard]] Question question() const;

  /// Its callbacks stop the work once Python raises an exception, which they leave in `error` of
  /// the Python object. It must not outlive this.
  RunControl run_control();

  /// Runs `work` without the GIL. Returns a dict of text, json and html, for a Result.
  static nb::dict answer(const std::function<Reports()>& work);

 private:
  void call_back(const char* method, const std::string* line);

  nb::handle call_;
  cli::Arguments arguments_;
  bool raised_ = false;
  std::chrono::steady_clock::time_point next_poll_;
};

}  // namespace kinkbound::python
