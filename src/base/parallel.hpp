#pragma once

#include <cstddef>
#include <functional>

namespace kinkbound {

/// Sets how many threads the calling thread may use while it lives. 0 means one for each core.
class ThreadBudget {
 public:
  explicit ThreadBudget(int threads);
  ~ThreadBudget();
  ThreadBudget(const ThreadBudget&) = delete;
  ThreadBudget& operator=(const ThreadBudget&) = delete;

  /// 1 outside any budget, and inside a task of `parallel_for`.
  static int current();

 private:
  int previous_;
};

/// Runs task(0) ... task(count - 1) on the budget's threads. The calling thread takes task 0.
/// The first exception is rethrown once all threads have ended.
void parallel_for(std::ptrdiff_t count, const std::function<void(std::ptrdiff_t)>& task);

/// Runs task(k, worker) for each k below `count`, about in order, until `over()` is true. The
/// calling thread goes on asking that until the last task has ended, so that it can hear a stop for
/// all.
void parallel_turns(std::ptrdiff_t count, const std::function<bool()>& over,
                    const std::function<void(std::ptrdiff_t, std::ptrdiff_t)>& task);

/// Runs task(begin, end) over even shares of [0, count), or once over all of it if `work`, in
/// arithmetic operations, would not pay for a thread.
void parallel_ranges(std::ptrdiff_t count, double work,
                     const std::function<void(std::ptrdiff_t, std::ptrdiff_t)>& task);

}  // namespace kinkbound
