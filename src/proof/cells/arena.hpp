#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <vector>

#include "proof/arithmetic/extremes.hpp"

namespace kinkbound::proof {

/// A stack of memory for the regions on a path, which costs next to nothing to take and give back.
class Arena {
 public:
  struct Mark {
    size_t chunk = 0;
    size_t lines = 0;
  };

  /// Not initialised, and aligned for any vector.
  template <typename T>
  T* take(std::ptrdiff_t count) {
    static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= sizeof(Line));
    // NOLINTNEXTLINE(bugprone-sizeof-expression): arrays of pointers are taken too
    const size_t lines = (count * sizeof(T) + sizeof(Line) - 1) / sizeof(Line);
    if (top_.chunk == chunks_.size() || top_.lines + lines > chunks_[top_.chunk].lines) {
      start_chunk(lines);
    }
    Line* first = chunks_[top_.chunk].memory.get() + top_.lines;
    top_.lines += lines;
    return reinterpret_cast<T*>(first);
  }
  template <typename T>
  T* keep(const T& value) {
    return std::construct_at(take<T>(1), value);
  }

  [[nodiscard]] Mark mark() const { return top_; }
  void release(Mark mark) { top_ = mark; }
  /// The most that it has held.
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }

 private:
  struct alignas(64) Line {
    std::byte bytes[64];
  };
  struct Chunk {
    std::unique_ptr<Line[]> memory;
    size_t lines;
  };

  [[gnu::noinline]] void start_chunk(size_t lines) {
    constexpr size_t kLeastLines = 1024;
    while (top_.chunk < chunks_.size() && top_.lines + lines > chunks_[top_.chunk].lines) {
      top_ = {top_.chunk + 1, 0};
    }
    if (top_.chunk == chunks_.size()) {
      lines = larger(lines, larger(kLeastLines, static_cast<size_t>(bytes_) / sizeof(Line) / 2));
      chunks_.push_back({std::make_unique_for_overwrite<Line[]>(lines), lines});
      bytes_ += static_cast<std::int64_t>(lines * sizeof(Line));
    }
  }

  std::vector<Chunk> chunks_;
  Mark top_;
  std::int64_t bytes_ = 0;
};

}  // namespace kinkbound::proof
