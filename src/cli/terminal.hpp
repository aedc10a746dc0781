// The process's side of a command: its two streams, and Ctrl-C.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace kinkbound::cli {

/// Call first. From then on a closed standard descriptor fails to read and write, but is given to
/// no file, and a write past the limit on a file's size fails like any other.
void guard_streams();

/// Writes to standard output. Throws InputError if that fails.
void print(std::string_view text);

/// Writes one line to standard error, with control characters escaped.
void print_error(std::string_view message);

/// From now on the first Ctrl-C only makes `interrupted` true. A second one ends the process.
void catch_interrupt();
bool interrupted();

/// A progress callback that redraws one line of standard error, or none if that is no terminal.
/// The line is wiped before anything else is printed.
std::function<void(const std::string&)> live_line();

}  // namespace kinkbound::cli
