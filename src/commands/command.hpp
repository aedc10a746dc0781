// A command is one file, src/commands/NAME.cpp, which registers its options and its body. The
// command line and the Python package both run that body.
#pragma once

#include <string>
#include <vector>

#include "commands/call.hpp"

namespace kinkbound::commands {

enum class Exit {
  answered = 0,
  refuted = 1,
  bad_input = 2,
  undecided = 3,
  internal_error = 70,
  interrupted = 130,
};

struct Option {
  /// A keyword such as "time_limit", or "MODEL" for a positional argument, which is required.
  const char* name;
  /// The value's name in the help. Empty for a flag and for a positional argument.
  const char* value;
  const char* help;
  bool required = false;
};

/// As a positional argument's value: several may be given, if one more argument follows. Several
/// arrive under the names "MODEL 1", "MODEL 2" and so on.
inline constexpr const char* kRepeated = "...";
inline std::string repeated_name(const char* name, size_t index) {
  return name + (' ' + std::to_string(index + 1));
}

/// Options that the help lists under one title.
struct OptionGroup {
  const char* title;
  std::vector<Option> options;
};

struct Command {
  /// The help lists commands by increasing rank.
  int rank;
  const char* name;
  const char* summary;
  /// Every command has --json and --help besides.
  std::vector<OptionGroup> groups;
  /// What follows "kinkbound NAME". The first is also shown in the main help.
  std::vector<const char*> examples;
  Exit (*run)(Call&);
};

/// A constant of this type adds its command to the program.
struct Registration {
  explicit Registration(Command command);
};

/// All registered commands, by rank.
const std::vector<Command>& all_commands();
/// Null if there is none.
const Command* find_command(std::string_view name);
/// The first option of any command with this keyword, or null.
const Option* find_option(std::string_view keyword);

}  // namespace kinkbound::commands
