#pragma once

#include <span>

#include "commands/command.hpp"

namespace kinkbound::cli {

struct Invocation {
  /// Null if the user asked only for `answer`.
  const commands::Command* command = nullptr;
  commands::Call call;
  /// The help or the version.
  std::string answer;
};

/// Throws InputError for a command line that no command accepts.
Invocation parse_command_line(int argc, const char* const* argv);

/// Writes each option that `text` names as `time_limit` as its flag, --time-limit. The user's own
/// `words`, such as the names of files, stay as they are.
std::string with_flags(std::string_view text, std::span<const char* const> words = {});

}  // namespace kinkbound::cli
