#include "kinkbound/sweep.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <thread>

#include "base/parallel.hpp"
#include "base/run_monitor.hpp"
#include "kinkbound/error.hpp"

namespace kinkbound {
namespace sweeping {
namespace {

/// Hands the pending cells to the threads that call `work`.
class CellQueue {
 public:
  CellQueue(SweepFile& file, const RunControl& run)
      : file_(file), cells_(file.pending()), monitor_(run) {}

  void run() {
    const Index workers = std::min<Index>(ThreadBudget::current(), std::ssize(cells_));
    working_ = workers;
    parallel_for(workers, [&](Index worker) {
      work();
      --working_;
      // Only the calling thread can hear the caller, so it listens until the others are done.
      while (worker == 0 && working_ > 0 && !must_end()) {
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
      }
    });
    if (failure_) {
      std::rethrow_exception(failure_);
    }
  }

 private:
  bool must_end() {
    monitor_.report([&] {
      return fmt::format("{} of {} pending cells done, {:.0f} s", done_.load(), cells_.size(),
                         monitor_.seconds());
    });
    return monitor_.stopped() || failed_;
  }

  void work() {
    const RunControl control{.threads = 1, .stop = [this] { return must_end(); }, .progress = {}};
    try {
      for (size_t cell = next_++; cell < cells_.size() && !must_end(); cell = next_++) {
        const std::string record = run_sweep_cell(cells_[cell], control);
        const std::lock_guard lock(mutex_);
        file_.append(record);
        ++done_;
      }
    } catch (const Interrupted&) {
      return;  // the cell stays pending
    } catch (...) {
      const std::lock_guard lock(mutex_);
      failure_ = failure_ ? failure_ : std::current_exception();
      failed_ = true;
    }
  }

  SweepFile& file_;
  std::vector<std::string> cells_;
  RunMonitor monitor_;
  std::atomic<size_t> next_ = 0;
  std::atomic<size_t> done_ = 0;
  std::atomic<Index> working_ = 0;
  std::atomic<bool> failed_ = false;
  /// Guards the file and the failure.
  std::mutex mutex_;
  std::exception_ptr failure_;
};

}  // namespace
}  // namespace sweeping

SweepResult sweep(SweepFile& file, const RunControl& run) {
  const ThreadBudget budget(run.threads);
  sweeping::CellQueue(file, run).run();
  return file.result();
}

}  // namespace kinkbound
