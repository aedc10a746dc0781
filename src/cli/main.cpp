#include <new>

#include "cli/parser.hpp"
#include "cli/terminal.hpp"
#include "kinkbound/error.hpp"

namespace kinkbound::cli {
namespace {

Exit run_program(int argc, const char* const* argv) {
  try {
    const Invocation invocation = parse_command_line(argc, argv);
    if (invocation.command == nullptr) {
      print(invocation.answer);
      return Exit::answered;
    }
    return invocation.command->run(invocation.arguments);
  } catch (const InputError& error) {
    print_error(error.what());
    return Exit::bad_input;
  } catch (const Interrupted&) {
    print_error("interrupted before there was an answer: nothing was saved");
    return Exit::interrupted;
  } catch (const std::bad_alloc&) {
    print_error(
        "out of memory: free some, or ask for less (fewer --threads, a lower --memory-limit)");
    return Exit::bad_input;
  } catch (const std::exception& error) {
    print_error(std::string("internal error: ") + error.what());
    return Exit::internal_error;
  }
}

}  // namespace
}  // namespace kinkbound::cli

int main(int argc, char** argv) {
  kinkbound::cli::guard_streams();
  return static_cast<int>(kinkbound::cli::run_program(argc, argv));
}
