#include <gmp.h>

#include <cstdio>
#include <cstdlib>
#include <new>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "cli/parser.hpp"
#include "cli/terminal.hpp"
#include "kinkbound/error.hpp"

namespace kinkbound::cli {
namespace {

using commands::Exit;

constexpr const char* kOutOfMemory =
    "out of memory: free some, raise any ulimit, or ask for less (fewer --threads, a lower "
    "--memory-limit)";

void* block_or_exit(void* block) {
  if (block == nullptr) {
    std::fprintf(stderr, "kinkbound: %s\n", kOutOfMemory);
    std::_Exit(static_cast<int>(Exit::bad_input));
  }
  return block;
}

// GMP cannot recover from a failed allocation, and by default aborts.
void report_exhaustion_in_gmp() {
  mp_set_memory_functions([](size_t size) { return block_or_exit(std::malloc(size)); },
                          [](void* old, size_t /*old_size*/, size_t size) {
                            return block_or_exit(std::realloc(old, size));
                          },
                          nullptr);
}

// Each layer of a deep proof frees matrices of the sizes that the next one needs. By default glibc
// hands them back to the kernel, which must then clear them again.
void keep_freed_memory() {
#ifdef __GLIBC__
  constexpr int kMegabyte = 1 << 20;
  mallopt(M_MMAP_THRESHOLD, 32 * kMegabyte);
  mallopt(M_TRIM_THRESHOLD, 128 * kMegabyte);
#endif
}

Exit run_command(const commands::Command& command, commands::Call& call,
                 std::span<const char* const> words) {
  commands::FrontEnd& front_end = call.front_end;
  front_end.stop = interrupted;
  front_end.progress = live_line();
  front_end.begin_work = catch_interrupt;
  front_end.respell = [&](std::string_view text) { return with_flags(text, words); };
  const auto print_answer = [&] {
    print(with_flags(front_end.json ? call.answer.json : call.answer.text, words));
  };
  try {
    const Exit exit = command.run(call);
    print_answer();
    return interrupted() ? Exit::interrupted : exit;
  } catch (const CertificateRejected& rejection) {
    print_answer();
    print_error(with_flags(rejection.what(), words));
    return Exit::refuted;
  } catch (const InputError&) {
    // An answer holds although a file that goes with it could not be saved.
    print_answer();
    throw;
  }
}

Exit run_program(int argc, const char* const* argv) {
  const std::span words(argv, argc);
  try {
    Invocation invocation = parse_command_line(argc, argv);
    if (invocation.command == nullptr) {
      print(invocation.answer);
      return Exit::answered;
    }
    return run_command(*invocation.command, invocation.call, words);
  } catch (const InputError& error) {
    print_error(with_flags(error.what(), words));
    return Exit::bad_input;
  } catch (const Interrupted&) {
    print_error("interrupted before there was an answer: nothing was saved");
    return Exit::interrupted;
  } catch (const std::bad_alloc&) {
    print_error(kOutOfMemory);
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
  kinkbound::cli::keep_freed_memory();
  kinkbound::cli::report_exhaustion_in_gmp();
  return static_cast<int>(kinkbound::cli::run_program(argc, argv));
}
