// The only file that includes CLI11, which is slow to compile.
#include "cli/parser.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "base/require.hpp"

namespace kinkbound::cli {
namespace {

void declare_option(CLI::App& app, const char* group, const Option& option) {
  const bool positional = option.name[0] != '-';
  CLI::Option* declared = !positional && option.value[0] == '\0'
                              ? app.add_flag(option.name)->disable_flag_override()
                              : app.add_option(option.name)->type_name(option.value);
  declared->description(option.help)->group(group)->required(positional || option.required);
}

std::string example_line(const Command& command, const char* example) {
  return fmt::format("\n  kinkbound {} {}", command.name, example);
}

void declare_command(CLI::App& app, const Command& command) {
  CLI::App& declared = *app.add_subcommand(command.name, command.summary)->group("Commands");
  declare_option(declared, "Options", {"--json", "", "Print one JSON object and nothing else"});
  for (const OptionGroup& group : command.groups) {
    for (const Option& option : group.options) {
      declare_option(declared, group.title, option);
    }
  }
  std::string footer = "Examples:";
  for (const char* example : command.examples) {
    footer += example_line(command, example);
  }
  declared.footer(footer);
}

void declare_program(CLI::App& app) {
  app.set_version_flag("--version", "kinkbound " KINKBOUND_VERSION, "Print the version and exit");
  app.require_subcommand(1);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  std::string footer = "Examples:";
  for (const Command& command : commands()) {
    declare_command(app, command);
    footer += example_line(command, command.examples.front());
  }
  app.footer(footer +
             "\n\n'kinkbound COMMAND --help' lists a command's options."
             "\nExit codes: 0 answered, 1 refuted, 2 bad input, 3 undecided, 130 interrupted.");
}

const Command* find_command(std::string_view name) {
  const auto named = [&](const Command& command) { return command.name == name; };
  const auto found = std::find_if(commands().begin(), commands().end(), named);
  return found == commands().end() ? nullptr : &*found;
}

Arguments given_arguments(const CLI::App& app) {
  Arguments arguments;
  for (const CLI::Option* option : app.get_options()) {
    if (option->count() > 0) {
      arguments.set(option->get_name(), option->results().back());
    }
  }
  return arguments;
}

}  // namespace

Invocation parse_command_line(int argc, const char* const* argv) {
  require(argc > 1, "no command given; 'kinkbound --help' lists the commands");
  require(argv[1][0] == '-' || find_command(argv[1]) != nullptr,
          "there is no command '{}'; 'kinkbound --help' lists the commands", argv[1]);
  CLI::App app("Proves brackets on the Lipschitz constant of two-layer networks.", "kinkbound");
  declare_program(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return {nullptr, {}, app.help()};
  } catch (const CLI::CallForVersion&) {
    return {nullptr, {}, app.version() + '\n'};
  } catch (const CLI::ParseError& error) {
    const std::vector<std::string> extras = app.remaining(true);
    const bool unknown =
        dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr && !extras.empty();
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    refuse("{}; see 'kinkbound {}--help'",
           unknown ? "'" + extras.front() + "' was not expected" : error.what(),
           chosen.empty() ? "" : chosen.front()->get_name() + ' ');
  }
  const CLI::App& chosen = *app.get_subcommands().front();
  return {find_command(chosen.get_name()), given_arguments(chosen), {}};
}

}  // namespace kinkbound::cli
