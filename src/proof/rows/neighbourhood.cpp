#include "proof/rows/neighbourhood.hpp"

#include "proof/arithmetic/rounding.hpp"

namespace kinkbound::proof {

Neighbourhood::Neighbourhood(const Question& checked, Index inputs)
    : domain(checked.domain),
      norm(checked.norm),
      scale(checked.input_scale.size() > 0 ? checked.input_scale : Vector::Ones(inputs)) {
  if (!checked.inputs.empty()) {
    Vector chosen = Vector::Zero(inputs);
    for (const Index k : checked.inputs) {
      chosen[k] = scale[k];
    }
    scale = std::move(chosen);
  }
}

void Neighbourhood::find_box(const double* row, double radius, Interval* sides) const {
  const bool boxed = domain.kind() == Domain::Kind::box;
  const double* lower = domain.lower().data();
  const double* upper = domain.upper().data();
  for (Index k = 0; k < scale.size(); ++k) {
    // More than the rounding of the product, of this sum, and of either end.
    const double reach = radius * scale[k];
    const double room =
        scale[k] > 0 ? reach + ((reach + std::abs(row[k])) * 0x1p-51 + 0x1p-1021) : 0;
    sides[k] = {row[k] - room, row[k] + room};
  }
  // No end is NaN, and these choices take no branch.
  for (Index k = 0; k < scale.size() && boxed; ++k) {
    const auto [low, high] = sides[k];
    sides[k] = {low > lower[k] ? low : lower[k], high < upper[k] ? high : upper[k]};
  }
}

Domain Neighbourhood::cover(const double* row, double radius) const {
  if (norm != Norm::linf) {
    return Domain::ball(above(radius * largest_entry(scale)),
                        Eigen::Map<const Vector>(row, scale.size()));
  }
  std::vector<Interval> sides(scale.size());
  find_box(row, radius, sides.data());
  Vector lower(scale.size());
  Vector upper(scale.size());
  std::ranges::transform(sides, lower.begin(), &Interval::low);
  std::ranges::transform(sides, upper.begin(), &Interval::high);
  return Domain::box(std::move(lower), std::move(upper));
}

}  // namespace kinkbound::proof
