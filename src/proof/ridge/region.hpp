// A part of the domain, cut out by splits, with the slopes that each ridge can take there.
//
// Which ridges are free decides what the weights of a stored claim mean. So everything here is
// plain scalar code, which finds the same ridges free on every machine, and its outward rounding is
// part of certificate format 1.
#pragma once

#include <vector>

#include "model/ridge/ridge_form.hpp"
#include "proof/activations/smooth.hpp"
#include "proof/tree/input_region.hpp"

namespace kinkbound::proof {

struct RidgeState {
  Interval slope;
  /// Piecewise linear: the pieces that are left, both ends included.
  std::int32_t first = 0;
  std::int32_t last = 0;
  /// Smooth: the range of <row, x>.
  Interval reach;

  [[nodiscard]] bool free() const { return slope.low < slope.high; }
  [[nodiscard]] double middle() const { return (slope.low + slope.high) / 2; }
  [[nodiscard]] double half_range() const { return (slope.high - slope.low) / 2; }
};

class Region : public InputRegion {
 public:
  explicit Region(const RidgeForm& form);

  [[nodiscard]] bool allows(const Split& split) const;
  /// `split` must be allowed.
  void enter(const Split& split, int side);
  void leave();

  [[nodiscard]] const RidgeForm& form() const { return form_; }
  [[nodiscard]] const std::vector<RidgeState>& ridges() const { return ridges_; }
  [[nodiscard]] Index depth() const { return std::ssize(steps_); }
  /// How often a ridge's state changed in the last `steps` splits, which must exist.
  [[nodiscard]] Index recent_changes(Index steps) const {
    return static_cast<Index>(trail_.size() - steps_[depth() - steps].trail_size);
  }
  /// Differs from every earlier value once the region has changed.
  [[nodiscard]] std::uint64_t stamp() const { return stamp_; }

  [[nodiscard]] Index constraint_count() const { return face_count() + std::ssize(cuts_); }
  [[nodiscard]] bool has_constraint(Index number) const;
  /// Writes g, and returns a bound on the error of its last entry. The others are exact.
  double constraint(Index number, double* g) const;
  [[nodiscard]] Rational exact_last_entry(Index number) const;

 private:
  struct Cut {
    Split split;
    double sign;
  };
  struct Step {
    Split split;
    size_t trail_size;
  };

  void cut_ridge(const Split& split, int side);
  void tighten_by_box();
  void set_state(Index ridge, RidgeState state);
  [[nodiscard]] RidgeState with_slopes(Index ridge, RidgeState state) const;
  [[nodiscard]] Interval range_on_box(Index ridge) const;
  [[nodiscard]] Interval range_on_domain(Index ridge) const;

  const RidgeForm& form_;
  std::vector<RidgeState> ridges_;
  std::vector<Cut> cuts_;
  std::vector<Step> steps_;
  std::vector<std::pair<Index, RidgeState>> trail_;
  std::uint64_t stamp_ = 1;
};

}  // namespace kinkbound::proof
