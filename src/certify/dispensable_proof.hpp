#pragma once

#include <functional>
#include <utility>

namespace kinkbound {

/// While it lives, a long proof on this thread gives up once `stop` returns true. The first bracket
/// must be finished whatever the time, but a leaf that has its parent's bound need not be.
class DispensableProof {
 public:
  explicit DispensableProof(const std::function<bool()>& stop)
      : outer_(std::exchange(innermost(), &stop)) {}
  ~DispensableProof() { innermost() = outer_; }
  DispensableProof(const DispensableProof&) = delete;
  DispensableProof& operator=(const DispensableProof&) = delete;

  [[nodiscard]] static bool is_overdue() { return innermost() != nullptr && (*innermost())(); }

 private:
  static const std::function<bool()>*& innermost() {
    thread_local const std::function<bool()>* stop = nullptr;
    return stop;
  }

  const std::function<bool()>* outer_;
};

}  // namespace kinkbound
