#pragma once

#include <algorithm>

namespace kinkbound {

/// How often probes have ruled a side out.
class ProbeRecord {
 public:
  void note(bool hit) {
    credit_ = std::min(std::max(credit_, 0.0) + (hit ? kProbesPerHit : -1), kMostCredit);
  }
  [[nodiscard]] bool pays() const { return credit_ > kFirstCredit; }
  /// Each refusal earns a little credit, so that a poor start is not final.
  bool worth_trying() { return credit_ > 0 || (credit_ += 0.1) > 0; }

 private:
  static constexpr double kProbesPerHit = 20;
  static constexpr double kFirstCredit = 20;
  static constexpr double kMostCredit = 1000;
  double credit_ = kFirstCredit;
};

}  // namespace kinkbound
