// The only file that includes CLI11, which is slow to compile.
#include "cli/parser.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "base/require.hpp"

namespace kinkbound::cli {
namespace {

using commands::Command;
using commands::Option;
using commands::OptionGroup;

constexpr Option kJsonOption{"json", "", "Print one JSON object and nothing else"};

bool is_positional(const Option& option) { return option.name[0] < 'a'; }
bool is_flag(const Option& option) { return !is_positional(option) && option.value[0] == '\0'; }

bool is_repeated(const Option& option) {
  return std::string_view(option.value) == commands::kRepeated;
}

std::string spelling(const Option& option) {
  std::string name = option.name;
  std::ranges::replace(name, '_', '-');
  return is_positional(option) ? name : "--" + name;
}

void declare_option(CLI::App& app, const char* group, const Option& option) {
  const std::string name = spelling(option) == "--out" ? "-o,--out" : spelling(option);
  CLI::Option* declared = is_flag(option) ? app.add_flag(name)->disable_flag_override()
                                          : app.add_option(name)->type_name(option.value);
  declared->description(option.help)
      ->group(group)
      ->required(is_positional(option) || option.required);
}

std::string example_line(const Command& command, const char* example) {
  return fmt::format("\n  kinkbound {} {}", command.name, example);
}

void declare_command(CLI::App& app, const Command& command) {
  CLI::App& declared = *app.add_subcommand(command.name, command.summary)->group("Commands");
  declare_option(declared, "Options", kJsonOption);
  for (const OptionGroup& group : command.groups) {
    const Option* previous = nullptr;
    for (const Option& option : group.options) {
      declare_option(declared, group.title, option);
      // CLI11 repeats only the last positional argument. `shift_repeated` undoes this.
      if (previous != nullptr && is_repeated(*previous)) {
        declared.get_option(option.name)->expected(1, -1)->allow_extra_args();
      }
      previous = &option;
    }
  }
  std::string footer = "Examples:";
  for (const char* example : command.examples) {
    footer += example_line(command, example);
  }
  declared.footer(footer);
}

/// Puts the dots of a repeated argument where they belong.
class HelpFormatter : public CLI::Formatter {
 public:
  std::string make_option_usage(const CLI::Option* option) const override {
    return option->get_name() + (option->get_type_name() == commands::kRepeated ? "..." : "");
  }
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_positional() ? " REQUIRED" : Formatter::make_option_opts(option);
  }
};

/// Declaring every command would take a tenth of a small run, so a `chosen` one stands alone.
void declare_program(CLI::App& app, const Command* chosen) {
  app.set_version_flag("--version", "kinkbound " KINKBOUND_VERSION, "Print the version and exit");
  app.require_subcommand(1);
  app.formatter(std::make_shared<HelpFormatter>());
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  std::string footer = "Examples:";
  for (const Command& command : commands::all_commands()) {
    if (chosen == nullptr || chosen == &command) {
      declare_command(app, command);
    }
    footer += example_line(command, command.examples.front());
  }
  app.footer(footer +
             "\n\n'kinkbound COMMAND --help' lists a command's options."
             "\nExit codes: 0 answered, 1 refuted, 2 bad input, 3 undecided, 130 interrupted.");
}

/// Several words were given for two arguments, of which the first is repeated.
void shift_repeated(const CLI::App& app, const Option& repeated, const Option& last,
                    commands::Call& call) {
  const std::vector<std::string>& words = app.get_option(last.name)->results();
  call.set(commands::repeated_name(repeated.name, 0), app.get_option(repeated.name)->results()[0]);
  for (size_t k = 0; k + 1 < words.size(); ++k) {
    call.set(commands::repeated_name(repeated.name, k + 1), words[k]);
  }
}

commands::Call given_call(const CLI::App& app, const Command& command) {
  commands::Call call;
  for (const OptionGroup& group : command.groups) {
    for (size_t k = 0; k < group.options.size(); ++k) {
      const Option& option = group.options[k];
      if (is_repeated(option) && app.count(group.options[k + 1].name) > 1) {
        shift_repeated(app, option, group.options[k + 1], call);
      } else if (const CLI::Option* given = app.get_option(spelling(option)); given->count() > 0) {
        call.set(option.name, is_flag(option) ? commands::Value(true) : given->results().back());
      }
    }
  }
  call.front_end.json = app.count(spelling(kJsonOption)) > 0;
  call.front_end.text = !call.front_end.json;
  return call;
}

}  // namespace

Invocation parse_command_line(int argc, const char* const* argv) {
  require(argc > 1, "no command given; 'kinkbound --help' lists the commands");
  require(argv[1][0] == '-' || commands::find_command(argv[1]) != nullptr,
          "there is no command '{}'; 'kinkbound --help' lists the commands", argv[1]);
  CLI::App app("Proves brackets on the Lipschitz constant of neural networks.", "kinkbound");
  declare_program(app, commands::find_command(argv[1]));
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return {nullptr, {}, with_flags(app.help())};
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
  const Command* command = commands::find_command(chosen.get_name());
  return {command, given_call(chosen, *command), {}};
}

std::string with_flags(std::string_view text, std::span<const char* const> words) {
  std::string result;
  size_t copied = 0;
  for (size_t open = text.find('`'); open != std::string_view::npos;
       open = text.find('`', open + 1)) {
    const std::string_view keyword = text.substr(open + 1, text.find('`', open + 1) - open - 1);
    const std::string_view quoted = text.substr(open, keyword.size() + 2);
    const auto is_inside = [&](std::string_view word) {
      const size_t place = word.find(quoted);
      return place <= open && text.substr(open - place).starts_with(word);
    };
    const Option* option = commands::find_option(keyword);
    if (option != nullptr && quoted.ends_with('`') && std::ranges::none_of(words, is_inside)) {
      result.append(text.substr(copied, open - copied)).append(spelling(*option));
      copied = open + quoted.size();
      open = copied - 1;
    }
  }
  return result.append(text.substr(copied));
}

}  // namespace kinkbound::cli
