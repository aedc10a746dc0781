// The search for a point where the difference of two networks is not 0, in exact arithmetic.
#pragma once

#include <functional>
#include <optional>

#include "base/random.hpp"
#include "model/ridge/kink_form.hpp"
#include "proof/diff/crude.hpp"
#include "proof/witness/value_point.hpp"

namespace kinkbound::analysis {

class PointSearch {
 public:
  /// All three must outlive this.
  PointSearch(const Network& network, const Question& checked, const std::function<bool()>& stop,
              std::uint64_t seed);

  [[nodiscard]] const Vector& center() const { return cell_.center; }
  /// The best point so far. It is proved that the network is not 0 there.
  [[nodiscard]] const std::optional<Vector>& point() const { return point_; }
  [[nodiscard]] const proof::PointValue& value() const { return value_; }

  /// Moves x into the domain and evaluates it exactly.
  void offer(Vector x);
  /// Tries the middle and a random point.
  void explore();
  /// Tries points on and beside each kink, until there is a point.
  void visit_kinks(const KinkForm& form);

 private:
  void project(double* x) const;
  [[nodiscard]] Vector random_point();
  [[nodiscard]] Vector point_at_level(const Vector& row, const Rational& level, Vector start) const;
  void visit_direction(const KinkForm& form, const Direction& direction, int round);

  const Network& network_;
  const Question& question_;
  const std::function<bool()>& stop_;
  Random random_;
  proof::DomainCell cell_;
  std::optional<Vector> point_;
  proof::PointValue value_;
};

}  // namespace kinkbound::analysis
