#pragma once

#include <string>

#include "kinkbound/matrix.hpp"

namespace kinkbound {

/// The set of inputs over which a question is asked.
class Domain {
 public:
  enum class Kind { all, ball, box, sphere };

  /// All of R^d.
  Domain() = default;
  /// The closed Euclidean ball. An empty `center` is the origin.
  static Domain ball(double radius, Vector center = {});
  /// The same bounds on every coordinate.
  static Domain box(double lower, double upper);
  /// A coordinate whose two bounds are equal is fixed.
  static Domain box(Vector lower, Vector upper);
  /// The unit sphere.
  static Domain sphere();

  /// This domain in R^inputs, with its vectors written out. Throws InputError if it has another
  /// dimension.
  [[nodiscard]] Domain in_dimension(Index inputs) const;
  /// For people: "R^64", "the ball of radius 2".
  [[nodiscard]] std::string describe(Index inputs) const;

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] double radius() const { return radius_; }
  [[nodiscard]] const Vector& center() const { return center_; }
  [[nodiscard]] const Vector& lower() const { return lower_; }
  [[nodiscard]] const Vector& upper() const { return upper_; }

 private:
  Kind kind_ = Kind::all;
  double radius_ = 0;
  Vector center_;
  Vector lower_;
  Vector upper_;
  bool uniform_ = false;
};

}  // namespace kinkbound
