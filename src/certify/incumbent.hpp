#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <span>

#include "certify/witness_search.hpp"
#include "proof/tree/checker.hpp"
#include "proof/tree/input_region.hpp"

namespace kinkbound {

/// The lower end of the bracket, and the upper bound that would finish the job. Any thread may use
/// it.
class Incumbent {
 public:
  Incumbent(proof::Checker& checker, WitnessSearch& search, const CertifyOptions& options);

  /// One round of the witness search, which ends early if it can settle the job at `upper`, a bound
  /// in the trees' scale. True if the lower end rose.
  bool explore(double upper, const std::function<bool()>& stop);
  void offer(const Vector& point);
  /// Takes the witness of another method's checker, if it is better.
  void adopt(const proof::Checker& other);
  /// The best pair, over all inputs, and a way to offer one that another process has found.
  [[nodiscard]] Witness witness();
  void offer_whole(Witness witness);
  /// For a steep cell too thin for any search in floating point: tries pairs a few last digits to
  /// either side of its wall <g, (x, 1)> = 0, exactly.
  void offer_wall(std::span<const double> g, const proof::InputRegion& region);

  [[nodiscard]] double lower() const { return lower_; }
  /// In the trees' scale: regions with bounds at most this need no more work.
  [[nodiscard]] double target() const { return target_; }
  /// Whether the lower end is above `at_most`.
  [[nodiscard]] bool refuted() const { return options_.at_most && lower_ > *options_.at_most; }

 private:
  void publish();
  void take_lower_end();

  proof::Checker& checker_;
  WitnessSearch& search_;
  const CertifyOptions& options_;
  std::mutex mutex_;
  std::atomic<int> waiting_ = 0;
  double checked_slope_ = -1;
  int walls_offered_ = 0;
  std::atomic<double> lower_ = 0;
  std::atomic<double> target_ = 0;
};

}  // namespace kinkbound
