#include "commands/command.hpp"

#include <algorithm>
#include <utility>

namespace kinkbound::commands {
namespace {

std::vector<Command>& registry() {
  static std::vector<Command> all;
  return all;
}

}  // namespace

Registration::Registration(Command command) {
  std::vector<Command>& all = registry();
  const auto later = [&](const Command& other) { return other.rank > command.rank; };
  const auto place = std::find_if(all.begin(), all.end(), later);
  all.insert(place, std::move(command));
}

const std::vector<Command>& all_commands() { return registry(); }

const Command* find_command(std::string_view name) {
  const auto named = [&](const Command& command) { return command.name == name; };
  const auto found = std::ranges::find_if(registry(), named);
  return found == registry().end() ? nullptr : &*found;
}

const Option* find_option(std::string_view keyword) {
  for (const Command& command : all_commands()) {
    for (const OptionGroup& group : command.groups) {
      for (const Option& option : group.options) {
        if (option.name == keyword) {
          return &option;
        }
      }
    }
  }
  return nullptr;
}

}  // namespace kinkbound::commands
