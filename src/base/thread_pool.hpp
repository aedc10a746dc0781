#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <new>
#include <system_error>
#include <thread>
#include <vector>

namespace kinkbound {

/// Threads that wait between jobs, since starting one costs as much as a mid-sized matrix product.
class ThreadPool {
 public:
  using Job = std::function<void(std::ptrdiff_t)>;

  ThreadPool() = default;
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() {
    job_ = nullptr;
    for (const auto& worker : workers_) {
      advance(worker->given);
      worker->thread.join();
    }
  }

  /// Runs job(0) here and job(1) ... job(count - 1) on a thread each. The job must not throw.
  /// Throws std::bad_alloc, before any job, if a thread cannot be started.
  void run(std::ptrdiff_t count, const Job& job) {
    try {
      while (std::ssize(workers_) < count - 1) {
        hire();
      }
    } catch (const std::system_error&) {
      throw std::bad_alloc();
    }
    job_ = &job;
    for (std::ptrdiff_t i = 0; i < count - 1; ++i) {
      advance(workers_[i]->given);
    }
    job(0);
    for (std::ptrdiff_t i = 0; i < count - 1; ++i) {
      await_change(workers_[i]->done, workers_[i]->given - 1);
    }
  }

 private:
  using Counter = std::atomic<std::uint32_t>;

  struct alignas(64) Worker {
    Counter given = 0;
    Counter done = 0;
    std::thread thread;
  };

  static void advance(Counter& counter) {
    ++counter;
    counter.notify_one();
  }

  /// Jobs come in quick succession, and waking a sleeping core is slow, so it looks before it
  /// sleeps.
  static void await_change(const Counter& counter, std::uint32_t old) {
    const auto patience = std::chrono::steady_clock::now() + std::chrono::microseconds(300);
    while (counter == old && std::chrono::steady_clock::now() < patience) {
      std::this_thread::yield();
    }
    counter.wait(old);
  }

  void hire() {
    workers_.reserve(workers_.size() + 1);
    auto worker = std::make_unique<Worker>();
    worker->thread = std::thread([this, &self = *worker, index = std::ssize(workers_) + 1] {
      for (std::uint32_t seen = 0;; ++seen) {
        await_change(self.given, seen);
        if (job_ == nullptr) {
          return;
        }
        (*job_)(index);
        advance(self.done);
      }
    });
    workers_.push_back(std::move(worker));
  }

  const Job* job_ = nullptr;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace kinkbound
