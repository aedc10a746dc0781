#include "formats/containers/hdf5/hdf5.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/require.hpp"
#include "formats/containers/hdf5/library.hpp"
#include "formats/containers/hdf5/walk.hpp"

namespace kinkbound::io::hdf5 {
namespace {

/// The last byte of the child's answer says what the others are.
constexpr char kTreeMark = 'T';
constexpr char kRefusalMark = 'R';
constexpr size_t kBytesPerSecond = size_t{4} << 20U;
constexpr size_t kLeastSeconds = 5;

void require_whole(bool whole) {
  require(whole, "the HDF5 file is damaged: the HDF5 library broke off or took too long");
}

[[noreturn]] void answer_and_exit(int pipe, std::string_view bytes,
                                  const std::vector<std::string_view>& skipped) noexcept {
  // A crash is the parent's to report.
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGINT}) {
    std::signal(number, SIG_DFL);
  }
  if (pipe != STDERR_FILENO) {
    close(STDERR_FILENO);
  }
  const rlim_t seconds = kLeastSeconds + bytes.size() / kBytesPerSecond;
  const rlimit time{seconds, seconds};
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CPU, &time);
  setrlimit(RLIMIT_CORE, &no_core);
  std::string answer;
  try {
    answer = tree_message(bytes, skipped) + kTreeMark;
  } catch (const InputError& error) {
    answer = std::string(error.what()) + kRefusalMark;
  }
  for (std::string_view rest = answer; !rest.empty();) {
    const ssize_t count = write(pipe, rest.data(), rest.size());
    if (count < 0 && errno != EINTR) {
      break;
    }
    rest.remove_prefix(std::max<ssize_t>(count, 0));
  }
  _exit(0);
}

/// Reaps the child, whatever happens to the parent's reading.
class Child {
 public:
  Child(std::string_view bytes, const std::vector<std::string_view>& skipped) {
    std::array<int, 2> ends{};
    require(pipe2(ends.data(), O_CLOEXEC) == 0, "cannot start the reader of HDF5: {}",
            std::strerror(errno));
    process_ = fork();
    if (process_ == 0) {
      close(ends[0]);
      answer_and_exit(ends[1], bytes, skipped);
    }
    const int cause = errno;
    close(ends[1]);
    pipe_ = ends[0];
    if (process_ < 0) {
      close(pipe_);
      refuse("cannot start the reader of HDF5: {}", std::strerror(cause));
    }
  }
  ~Child() {
    close(pipe_);
    while (waitpid(process_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  [[nodiscard]] std::string answer() const {
    std::string bytes;
    std::array<char, 1 << 16> block{};
    for (ssize_t count = 1; count > 0 || (count < 0 && errno == EINTR);) {
      count = read(pipe_, block.data(), block.size());
      bytes.append(block.data(), std::max<ssize_t>(count, 0));
    }
    return bytes;
  }

 private:
  pid_t process_;
  int pipe_;
};

/// Trusts nothing, since the child's memory may have been overwritten.
class MessageReader {
 public:
  explicit MessageReader(std::string_view message) : rest_(message) {}

  Node node(int level) {  // NOLINT(misc-no-recursion): up to kMostLevels
    Node result;
    const std::uint64_t kind = word();
    require_whole(level <= kMostLevels && kind <= static_cast<std::uint64_t>(Node::Kind::other));
    result.kind = static_cast<Node::Kind>(kind);
    result.name = text();
    for (std::uint64_t left = word(); left > 0; --left) {
      result.shape.push_back(static_cast<Index>(word()));
    }
    result.numbers = text();
    for (std::uint64_t left = word(); left > 0; --left) {
      result.texts.push_back(text());
    }
    for (std::vector<Node>* list : {&result.attributes, &result.children}) {
      for (std::uint64_t left = word(); left > 0; --left) {
        list->push_back(node(level + 1));
      }
    }
    const auto count = static_cast<size_t>(element_count(result.shape));
    const bool numeric = result.kind == Node::Kind::floats || result.kind == Node::Kind::integers;
    require_whole(result.numbers.size() == (numeric ? count * sizeof(double) : 0) &&
                  (result.kind != Node::Kind::references || result.children.size() == count));
    return result;
  }

 private:
  std::string_view take(std::uint64_t count) {
    require_whole(count <= rest_.size());
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }
  std::uint64_t word() {
    std::uint64_t value = 0;
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }
  std::string_view text() { return take(word()); }

  std::string_view rest_;
};

const Node* named(const std::vector<Node>& nodes, std::string_view name) {
  const auto found = std::ranges::find(nodes, name, &Node::name);
  return found == nodes.end() ? nullptr : &*found;
}

}  // namespace

const Node* Node::child(std::string_view wanted) const { return named(children, wanted); }
const Node* Node::attribute(std::string_view wanted) const { return named(attributes, wanted); }

std::string_view Node::text_attribute(std::string_view wanted) const {
  const Node* found = attribute(wanted);
  return found != nullptr && found->texts.size() == 1 ? found->texts[0] : "";
}

Node read_tree(std::string_view bytes, const std::vector<std::string_view>& skipped,
               std::string& storage) {
  library();  // loading it after the fork could wait forever for another thread's lock
  storage = Child(bytes, skipped).answer();
  require_whole(storage.ends_with(kTreeMark) || storage.ends_with(kRefusalMark));
  const std::string_view message(storage.data(), storage.size() - 1);
  require(storage.ends_with(kTreeMark), "{}", message.substr(0, 400));
  return MessageReader(message).node(0);
}

}  // namespace kinkbound::io::hdf5
