#include "base/interrupt.hpp"

#include <utility>

#include "kinkbound/error.hpp"

namespace kinkbound {
namespace {

constexpr unsigned kPointsPerPoll = 256;
constexpr std::chrono::milliseconds kGrace{200};

thread_local Interruptible* innermost_scope = nullptr;

}  // namespace

void throw_if_stopped(RunMonitor& monitor) {
  if (monitor.stopped()) {
    throw Interrupted();
  }
}

Interruptible::Interruptible(std::function<bool()> stop)
    : stop_(std::move(stop)), outer_(std::exchange(innermost_scope, this)) {}

Interruptible::~Interruptible() { innermost_scope = outer_; }

void Interruptible::poll() {
  const auto now = std::chrono::steady_clock::now();
  if (!deadline_ && stop_()) {
    deadline_ = now + kGrace;
  }
  if (deadline_ && now > *deadline_) {
    throw Interrupted();
  }
}

void interruption_point() {
  if (innermost_scope != nullptr && ++innermost_scope->calls_ % kPointsPerPoll == 0) {
    innermost_scope->poll();
  }
}

}  // namespace kinkbound
