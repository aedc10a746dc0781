#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "kinkbound/run_control.hpp"

namespace kinkbound {

/// The clock of one library call, and its link to the caller. Any thread may use it; the caller's
/// callbacks run only on the thread that made it.
class RunMonitor {
 public:
  explicit RunMonitor(const RunControl& run) : run_(run) {}

  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  /// True from the first time that the caller asks to stop.
  bool stopped() {
    if (!stopped_ && run_.stop && due(next_poll_, kPollInterval) && run_.stop()) {
      stopped_ = true;
    }
    return stopped_;
  }

  /// Passes on the line that `describe()` returns, if one is wanted now.
  template <typename Describe>
  void report(const Describe& describe) {
    if (run_.progress && due(next_report_, kReportInterval)) {
      run_.progress(describe());
    }
  }

 private:
  static constexpr double kPollInterval = 0.005;
  static constexpr double kReportInterval = 0.2;

  bool due(double& next, double interval) const {
    if (std::this_thread::get_id() != owner_ || seconds() < next) {
      return false;
    }
    next = seconds() + interval;
    return true;
  }

  const RunControl& run_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::thread::id owner_ = std::this_thread::get_id();
  std::atomic<bool> stopped_ = false;
  double next_poll_ = 0;
  double next_report_ = kReportInterval;
};

}  // namespace kinkbound
