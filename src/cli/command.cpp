#include "cli/command.hpp"

#include <algorithm>
#include <utility>

namespace kinkbound::cli {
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

const std::vector<Command>& commands() { return registry(); }

}  // namespace kinkbound::cli
