#include "certify/incumbent.hpp"

namespace kinkbound {

Incumbent::Incumbent(proof::Checker& checker, WitnessSearch& search, const CertifyOptions& options)
    : checker_(checker), search_(search), options_(options) {}

bool Incumbent::explore(double upper, const std::function<bool()>& stop) {
  // The search's estimate and the proved slope differ by less than this.
  constexpr double kAllowance = 1 + 1e-9;
  const double enough =
      options_.at_most ? checker_.tree_scale(*options_.at_most) : upper / (1 + options_.gap);
  const std::lock_guard lock(mutex_);
  const double before = lower_;
  search_.explore(enough * kAllowance, [&] { return waiting_ > 0 || stop(); });
  publish();
  return lower_ > before;
}

void Incumbent::offer(const Vector& point) {
  ++waiting_;
  const std::lock_guard lock(mutex_);
  --waiting_;
  search_.offer(point);
  publish();
}

void Incumbent::publish() {
  if (search_.slope() > checked_slope_) {
    checked_slope_ = search_.slope();
    checker_.offer_witness(search_.pair());
    lower_ = checker_.lower();
    const double closing = std::max(lower_ * (1 + options_.gap) * (1 - 0x1p-51), lower());
    target_ = checker_.tree_scale(options_.at_most.value_or(closing));
  }
}

}  // namespace kinkbound
