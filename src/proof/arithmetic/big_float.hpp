#pragma once

#include <mpfr.h>

namespace kinkbound::proof {

/// Owns one MPFR number, and passes for it in calls to MPFR's functions.
class BigFloat {
 public:
  explicit BigFloat(long bits) { mpfr_init2(&number_, bits); }
  ~BigFloat() { mpfr_clear(&number_); }
  BigFloat(const BigFloat&) = delete;
  BigFloat& operator=(const BigFloat&) = delete;

  operator mpfr_ptr() { return &number_; }  // NOLINT: implicit by design
  /// Some of MPFR's functions are macros that look inside their argument.
  mpfr_ptr operator->() { return &number_; }

 private:
  __mpfr_struct number_{};
};

}  // namespace kinkbound::proof
