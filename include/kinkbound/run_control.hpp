#pragma once

#include <functional>
#include <string>

namespace kinkbound {

/// How a long call shares the machine and talks to its caller. Both callbacks run only on the
/// calling thread.
struct RunControl {
  /// 0 means one thread for each core.
  int threads = 0;
  /// Polled often. Once it returns true, the call ends early with what it has.
  std::function<bool()> stop;
  /// Given one line that describes the state of the work, a few times a second.
  std::function<void(const std::string&)> progress;
};

}  // namespace kinkbound
