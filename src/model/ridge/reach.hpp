#pragma once

#include "kinkbound/domain.hpp"
#include "model/exact.hpp"

namespace kinkbound {

/// The values that <row, x> takes on a domain, held exactly.
class Reach {
 public:
  enum class Place { below, inside, above };

  /// `domain` is written out in the dimension of `row`.
  Reach(const Domain& domain, const double* row, Index size);

  /// The two ends count as outside.
  [[nodiscard]] Place place(const Rational& value) const;

 private:
  bool bounded_;
  Rational middle_;
  Rational squared_radius_;
};

}  // namespace kinkbound
