#pragma once

#include "cli/command.hpp"

namespace kinkbound::cli {

struct Invocation {
  /// Null if the user asked only for `answer`.
  const Command* command = nullptr;
  Arguments arguments;
  /// The help or the version.
  std::string answer;
};

/// Throws InputError for a command line that no command accepts.
Invocation parse_command_line(int argc, const char* const* argv);

}  // namespace kinkbound::cli
