#include "base/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "base/require.hpp"
#include "base/thread_pool.hpp"

namespace kinkbound {
namespace {

constexpr int kMaxThreads = 1024;
// More would only wait for their turn at BLAS.
constexpr int kMaxBlasCallers = 64;
constexpr double kWorkPerThread = 4e4;

thread_local int thread_budget = 1;
/// One for each live budget of this thread, so that no thread outlives the call that needed it.
thread_local std::vector<std::unique_ptr<ThreadPool>> pools;

int available_cores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    return CPU_COUNT(&allowed);
  }
#endif
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

}  // namespace

ThreadBudget::ThreadBudget(int threads) : previous_(thread_budget) {
  require(threads >= 0 && threads <= kMaxThreads, "threads is {}, but must be from 0 to {}",
          threads, kMaxThreads);
  thread_budget = std::min(threads == 0 ? available_cores() : threads, kMaxBlasCallers);
  pools.emplace_back();
}

ThreadBudget::~ThreadBudget() {
  pools.pop_back();
  thread_budget = previous_;
}

int ThreadBudget::current() { return thread_budget; }

void parallel_for(std::ptrdiff_t count, const std::function<void(std::ptrdiff_t)>& task) {
  const std::ptrdiff_t threads = std::min<std::ptrdiff_t>(thread_budget, count);
  if (threads <= 1) {
    for (std::ptrdiff_t i = 0; i < count; ++i) {
      task(i);
    }
    return;
  }
  std::atomic<std::ptrdiff_t> next = threads;
  std::exception_ptr failure;
  std::mutex failure_mutex;
  const auto work = [&](std::ptrdiff_t first) {
    const ThreadBudget alone(1);
    try {
      for (std::ptrdiff_t i = first; i < count; i = next++) {
        task(i);
      }
    } catch (...) {
      next = count;
      const std::lock_guard lock(failure_mutex);
      failure = failure ? failure : std::current_exception();
    }
  };
  if (!pools.back()) {
    pools.back() = std::make_unique<ThreadPool>();
  }
  pools.back()->run(threads, std::cref(work));
  if (failure) {
    std::rethrow_exception(failure);
  }
}

void parallel_turns(std::ptrdiff_t count, const std::function<bool()>& over,
                    const std::function<void(std::ptrdiff_t, std::ptrdiff_t)>& task) {
  const std::ptrdiff_t workers = std::min<std::ptrdiff_t>(thread_budget, count);
  std::atomic<std::ptrdiff_t> next = 0;
  std::atomic<std::ptrdiff_t> busy = workers;
  parallel_for(workers, [&](std::ptrdiff_t worker) {
    try {
      for (std::ptrdiff_t k = next++; k < count && !over(); k = next++) {
        task(k, worker);
      }
    } catch (...) {
      next = count;
      --busy;
      throw;
    }
    --busy;
    while (worker == 0 && busy > 0 && !over()) {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  });
}

void parallel_ranges(std::ptrdiff_t count, double work,
                     const std::function<void(std::ptrdiff_t, std::ptrdiff_t)>& task) {
  const auto worthwhile = static_cast<std::ptrdiff_t>(std::min(work / kWorkPerThread, 1e6));
  const std::ptrdiff_t shares = std::min({std::ptrdiff_t{thread_budget}, worthwhile, count});
  if (shares <= 1) {
    task(0, count);
    return;
  }
  parallel_for(shares, [&](std::ptrdiff_t share) {
    task(count * share / shares, count * (share + 1) / shares);
  });
}

}  // namespace kinkbound
