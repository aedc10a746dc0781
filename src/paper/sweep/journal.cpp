#include "paper/sweep/journal.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/require.hpp"
#include "formats/containers/file.hpp"

namespace kinkbound::sweeping {
namespace {

[[noreturn]] void refuse_call(const char* action, int error) {
  refuse("cannot {} the file: {}", action, std::generic_category().message(error));
}

void require_call(bool succeeded, const char* action) {
  if (!succeeded) {
    refuse_call(action, errno);
  }
}

/// Makes a new file's name last. Some file systems cannot, which loses no more than that file.
void sync_folder(const std::filesystem::path& folder) {
  if (const int descriptor = open_file(folder, O_RDONLY); descriptor >= 0) {
    ::fsync(descriptor);
    ::close(descriptor);
  }
}

}  // namespace

Journal::Journal(const std::filesystem::path& path)
    : path_(path), folder_(path.has_parent_path() ? path.parent_path() : ".") {
  struct stat status {};
  require(::stat(path.c_str(), &status) != 0 || S_ISREG(status.st_mode),
          "results must go to a regular file, since they are read back");
  descriptor_ = open_file(path, O_RDWR | O_CREAT, 0666);
  if (descriptor_ < 0) {
    write_error_ = errno;
    descriptor_ = open_file(path, O_RDONLY);
  }
  if (descriptor_ < 0) {
    refuse_call("write", write_error_);
  }
  if (::flock(descriptor_, (write_error_ == 0 ? LOCK_EX : LOCK_SH) | LOCK_NB) != 0) {
    const int error = errno;
    ::close(descriptor_);
    require(error != EWOULDBLOCK, "another sweep is using it: wait for that one, or stop it");
    refuse_call("lock", error);
  }
  if (::fstat(descriptor_, &status) == 0 && status.st_nlink == 0) {
    ::close(descriptor_);
    refuse("another sweep has just replaced it: wait for that one, or stop it");
  }
}

std::string Journal::read(size_t most) const {
  struct stat status {};
  require_call(::fstat(descriptor_, &status) == 0, "read");
  std::string bytes(std::min(most, static_cast<size_t>(status.st_size)), '\0');
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        ::pread(descriptor_, &bytes[done], bytes.size() - done, static_cast<off_t>(done));
    require_call(count >= 0 || errno == EINTR, "read");
    require(count != 0, "the file shrank while it was read");
    done += std::max<ssize_t>(count, 0);
  }
  return bytes;
}

void Journal::require_writable() const {
  require(descriptor_ >= 0, "the file has been closed");
  if (write_error_ != 0) {
    refuse_call("write", write_error_);
  }
}

void Journal::append(std::string_view bytes) {
  require_writable();
  require_call(::ftruncate(descriptor_, static_cast<off_t>(size_)) == 0, "write");
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        ::pwrite(descriptor_, &bytes[done], bytes.size() - done, static_cast<off_t>(size_ + done));
    require_call(count >= 0 || errno == EINTR, "write");
    done += std::max<ssize_t>(count, 0);
  }
  require_call(::fsync(descriptor_) == 0, "write");
  if (size_ == 0) {
    sync_folder(folder_);
  }
  size_ += bytes.size();
}

void Journal::replace(std::string_view bytes) {
  require_writable();
  write_file_atomically(path_, bytes);
  sync_folder(folder_);
  Journal successor(path_);
  successor.require_writable();
  std::swap(descriptor_, successor.descriptor_);
  size_ = bytes.size();
}

void Journal::close() {
  if (descriptor_ >= 0) {
    ::flock(descriptor_, LOCK_UN);  // a forked worker would otherwise keep the lock
    ::close(descriptor_);
    descriptor_ = -1;
  }
}

}  // namespace kinkbound::sweeping
