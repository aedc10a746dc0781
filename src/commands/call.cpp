#include "commands/call.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

namespace kinkbound::commands {
namespace {

constexpr int kMostThreads = 1024;

}  // namespace

RunControl Call::run_control() const {
  const auto threads = static_cast<int>(integer("threads", 0, kMostThreads).value_or(0));
  return {.threads = threads, .stop = front_end.stop, .progress = front_end.progress};
}

void Call::require_writable(std::string_view name,
                            std::initializer_list<std::string_view> inputs) const {
  namespace fs = std::filesystem;
  if (!has(name)) {
    return;
  }
  const fs::path path = (*this)[name];
  const std::string place =
      fmt::format("{}: cannot write to '{}'", option_name(name), path.string());
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  require(fs::status_known(status), "{}: {}", place, error.message());
  require(path.has_filename() && !fs::is_directory(status), "{}: name a file, not a folder", place);
  if (fs::is_other(status)) {  // a pipe or a device, which is written to directly
    const bool writable = access(path.c_str(), W_OK) == 0;
    require(writable, "{}: {}", place, std::strerror(errno));
    return;
  }
  // Two outputs may not exist yet, so names are compared as well as files.
  const auto is_same = [&](const fs::path& other) {
    return fs::equivalent(path, other, error) ||
           fs::weakly_canonical(fs::absolute(path, error), error) ==
               fs::weakly_canonical(fs::absolute(other, error), error);
  };
  std::vector<std::string_view> read = inputs;
  read.insert(read.end(),
              {"domain", "center", "lower", "upper", "input_scale", "output_scale", "normalize"});
  for (const std::string_view input : read) {
    require(if_text(input) == nullptr || !is_same(*if_text(input)),
            "{}: it is also the file given as {}, and the same file cannot be both", place,
            option_name(input));
  }
  // Only making a file shows that one can be made: permissions do not tell of read-only disks.
  std::string probe = (path.parent_path() / ".kinkbound-XXXXXX").string();
  const int descriptor = mkstemp(probe.data());
  require(descriptor >= 0, "{}: {}", place, std::strerror(errno));
  close(descriptor);
  unlink(probe.c_str());
}

void Call::report_page(const std::string& title, const std::function<report::Html()>& content) {
  if (front_end.notebook || has("html")) {
    answer.page = content();
  }
  if (has("html")) {
    write_file_atomically((*this)["html"],
                          front_end.respell(report::html_page(title, answer.page)));
  }
}

void Call::report_figure(const std::function<report::Html()>& figure) {
  if (front_end.notebook) {
    answer.figure = figure();
  }
}

}  // namespace kinkbound::commands
