// Ways out of work that has no partial answer to give. Both throw Interrupted.
#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "base/run_monitor.hpp"

namespace kinkbound {

void throw_if_stopped(RunMonitor& monitor);

/// While it lives, `interruption_point` on this thread obeys `stop`. The work first gets a fraction
/// of a second more, so that a small job still ends with its answer.
class Interruptible {
 public:
  explicit Interruptible(std::function<bool()> stop);
  ~Interruptible();
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;

 private:
  friend void interruption_point();
  void poll();

  std::function<bool()> stop_;
  Interruptible* outer_;
  unsigned calls_ = 0;
  std::optional<std::chrono::steady_clock::time_point> deadline_;
};

/// For long loops of exact arithmetic that are handed no Watch. Cheap enough for each unit.
void interruption_point();

}  // namespace kinkbound
