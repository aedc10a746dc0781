#include "formats/containers/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <system_error>

#include "base/printable.hpp"

namespace kinkbound {
namespace {

constexpr size_t kMaxStreamBytes = size_t{2} << 30;

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  ~Descriptor() {
    if (number_ >= 0) {
      ::close(number_);
    }
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

void require_system(bool succeeded, const std::filesystem::path& path, std::string_view action) {
  if (!succeeded) {
    const std::string cause = std::generic_category().message(errno);
    refuse("{}: cannot {} the file: {}", path.string(), action, cause);
  }
}

std::string read_stream(const Descriptor& file, const std::filesystem::path& path) {
  std::string bytes;
  std::array<char, 1 << 16> block{};
  while (true) {
    const ssize_t count = ::read(file.get(), block.data(), block.size());
    if (count < 0 && errno == EINTR) {
      continue;
    }
    require_system(count >= 0, path, "read");
    if (count == 0) {
      return bytes;
    }
    if (bytes.size() + count > kMaxStreamBytes) {
      refuse("{}: the stream is over the limit of 2 GiB: save it to a file", path.string());
    }
    bytes.append(block.data(), count);
  }
}

bool write_all(const Descriptor& file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(file.get(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) {
      return false;
    }
    bytes.remove_prefix(count < 0 ? 0 : count);
  }
  return true;
}

}  // namespace

int open_file(const std::filesystem::path& path, int flags, unsigned mode) {
  const int number = ::open(path.c_str(), flags | O_CLOEXEC, mode);
  if (number < 0 || number > STDERR_FILENO) {
    return number;
  }
  const Descriptor standard(number);
  return ::fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

FileBytes::FileBytes(const std::filesystem::path& path) {
  const Descriptor file(open_file(path, O_RDONLY));
  require_system(file.get() >= 0, path, "open");
  struct stat status {};
  require_system(::fstat(file.get(), &status) == 0, path, "read");
  require(!S_ISDIR(status.st_mode), "{}: this is a directory, not a file", path.string());

  const auto size = static_cast<size_t>(status.st_size);
  void* mapped = S_ISREG(status.st_mode) && size > 0
                     ? ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0)
                     : MAP_FAILED;
  if (mapped != MAP_FAILED) {
    owner_ = std::shared_ptr<void>(mapped, [size](void* start) { ::munmap(start, size); });
    bytes_ = {static_cast<const char*>(mapped), size};
  } else {
    const auto copy = std::make_shared<const std::string>(read_stream(file, path));
    owner_ = copy;
    bytes_ = *copy;
  }
  require(!bytes_.empty(), "{}: the file is empty", path.string());
}

void write_file_atomically(const std::filesystem::path& path, std::string_view bytes) {
  struct stat old {};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    const Descriptor stream(open_file(path, O_WRONLY));
    require_system(stream.get() >= 0 && write_all(stream, bytes), path, "write");
    return;
  }

  // A symbolic link stays a link: the file that it points to is replaced.
  std::error_code error;
  const std::filesystem::path resolved = std::filesystem::canonical(path, error);
  const std::filesystem::path& target = error ? path : resolved;
  static std::atomic<unsigned> serial = 0;
  const std::filesystem::path draft =
      target.parent_path() / fmt::format(".kinkbound-{}-{}.tmp", ::getpid(), serial++);
  const Descriptor file(
      open_file(draft, O_WRONLY | O_CREAT | O_EXCL, exists ? old.st_mode & 0777 : 0666));
  require_system(file.get() >= 0, path, "write");
  if (!write_all(file, bytes) || ::fsync(file.get()) != 0 ||
      ::rename(draft.c_str(), target.c_str()) != 0) {
    const int cause = errno;
    ::unlink(draft.c_str());
    errno = cause;
    require_system(false, path, "write");
  }
}

}  // namespace kinkbound
