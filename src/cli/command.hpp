// A command is one file, src/cli/NAME_command.cpp, which registers itself.
#pragma once

#include <string>
#include <vector>

#include "cli/arguments.hpp"

namespace kinkbound::cli {

enum class Exit {
  answered = 0,
  refuted = 1,
  bad_input = 2,
  undecided = 3,
  internal_error = 70,
  interrupted = 130,
};

struct Option {
  /// "--gap", "-o,--out", or "MODEL" for a positional argument, which is always required.
  const char* name;
  /// The value's name in the help. Empty for a flag and for a positional argument.
  const char* value;
  const char* help;
  bool required = false;
};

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
  Exit (*run)(const Arguments&);
};

/// A constant of this type adds its command to the program.
struct Registration {
  explicit Registration(Command command);
};

/// All registered commands, by rank.
const std::vector<Command>& commands();

}  // namespace kinkbound::cli
