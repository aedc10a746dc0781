// The set of inputs on which a value is bounded: a domain, or the neighbourhood of one row.
//
// A box is searched as it is. A round region is searched in coordinates t with
// x = center + scale * t, in which it is a ball around 0, cut down to a box.
#pragma once

#include <optional>
#include <span>

#include "proof/rows/neighbourhood.hpp"
#include "proof/tree/input_region.hpp"

namespace kinkbound::proof {

class ValueRegion {
 public:
  /// `domain` must be bounded, and written out in its dimension.
  explicit ValueRegion(const Domain& domain);
  /// A ball as the neighbourhood's domain is ignored. Throws InputError if no domain is that large
  /// or that small.
  ValueRegion(const Neighbourhood& neighbourhood, const double* row, double radius);

  [[nodiscard]] Norm norm() const { return norm_; }
  [[nodiscard]] bool is_round() const { return norm_ != Norm::linf; }
  /// Whether only the surface of the ball counts.
  [[nodiscard]] bool is_hollow() const { return hollow_; }
  [[nodiscard]] const Vector& center() const { return center_; }
  [[nodiscard]] const Vector& scale() const { return scale_; }
  /// In the search's coordinates, both of these hold the region.
  [[nodiscard]] const Domain& domain() const { return domain_; }
  [[nodiscard]] const std::vector<Interval>& box() const { return box_; }

  /// Moves a point of the search's coordinates to about the region.
  void project(double* t) const;
  /// An input near that point which is proved to lie in the region, as `holds` says.
  [[nodiscard]] Vector input_at(const Vector& t) const;
  /// On the sphere, x stands for a point within 1e-12, as a certificate's witness does.
  [[nodiscard]] bool holds(const Vector& x) const;

  /// Writes about the point of the region in `part` where <slopes, t> is largest, and returns what
  /// a unit of length is worth there.
  double steepest_point(const double* slopes, std::span<const Interval> part, double* t) const;
  /// At least <slopes, t> on the region's points in `part`.
  [[nodiscard]] double largest_gain(const Vector& slopes, std::span<const Interval> part) const;
  /// True only if `part` holds no point of the region.
  [[nodiscard]] bool misses(std::span<const Interval> part) const;

 private:
  double fill_sphere(const double* slopes, std::span<const Interval> part, double* t) const;
  double fill_diamond(const double* slopes, std::span<const Interval> part, double* t) const;

  /// The inputs x with lower <= x <= upper and, unless the radius is 0, |(x - center) / scale| <=
  /// radius.
  Vector lower_;
  Vector upper_;
  Vector center_;
  Vector scale_;
  double radius_ = 0;
  Norm norm_ = Norm::linf;
  bool hollow_ = false;
  Domain domain_;
  std::vector<Interval> box_;
};

/// A box in the search's coordinates, which splits can narrow.
class ValueBox : public InputRegion {
 public:
  /// `whole` must outlive it.
  ValueBox(const Domain& whole, std::span<const Interval> box);

  [[nodiscard]] std::span<const Interval> sides() const {
    return std::span(box()).first(input_count());
  }
  using InputRegion::enter_box;
  using InputRegion::leave_box;
};

}  // namespace kinkbound::proof
