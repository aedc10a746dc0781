#include "cli/terminal.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/require.hpp"
#include "report/text.hpp"

namespace kinkbound::cli {
namespace {

std::atomic<bool> interrupt_seen = false;
bool live_line_shown = false;

void wipe_live_line() {
  if (std::exchange(live_line_shown, false)) {
    std::fputs("\r\033[K", stderr);
  }
}

std::size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void draw_live_line(const std::string& line) {
  // A line that wraps could not be drawn over.
  const std::string shown = printable(line).substr(0, terminal_columns() - 1);
  std::fprintf(stderr, "\r%s\033[K", shown.c_str());
  live_line_shown = true;
}

}  // namespace

void guard_streams() {
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(number, F_GETFD) < 0) {
      // This takes the least free number. A folder cannot be reopened through /dev/stdout either.
      open("/", O_RDONLY);
    }
  }
  std::signal(SIGXFSZ, SIG_IGN);
}

void print(std::string_view text) {
  wipe_live_line();
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    refuse("cannot write to standard output: {}", std::strerror(errno));
  }
}

void print_error(std::string_view message) {
  wipe_live_line();
  std::fprintf(stderr, "kinkbound: %s\n", printable(message).c_str());
}

void catch_interrupt() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { interrupt_seen = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
}

bool interrupted() { return interrupt_seen; }

std::function<void(const std::string&)> live_line() {
  const char* terminal = std::getenv("TERM");
  if (isatty(STDERR_FILENO) == 0 || (terminal != nullptr && std::strcmp(terminal, "dumb") == 0)) {
    return {};
  }
  return draw_live_line;
}

}  // namespace kinkbound::cli
