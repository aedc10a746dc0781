#include "proof/rows/neighbourhood.hpp"

#include "base/simd.hpp"
#include "proof/arithmetic/rounding.hpp"
#include "proof/rows/lane_sums.hpp"

namespace kinkbound::proof {
namespace {

/// The gain on the box of the room, and the sum of the squared scaled slopes that have any room.
KINKBOUND_VECTORISED std::array<double, 2> gain_sums(const double* slopes, const double* down,
                                                     const double* up, const double* scale,
                                                     Index count) {
  return lane_sums(count, [=](Index k) {
    const double fall = down[k];
    const double rise = up[k];
    const double room = slopes[k] > 0 ? rise : fall;
    const double scaled = slopes[k] * scale[k];
    return std::pair(std::abs(slopes[k]) * room, room > 0 ? scaled * scaled : 0.0);
  });
}

}  // namespace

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

void Neighbourhood::find_room(const double* row, double radius, Room& room) const {
  room.down.resize(scale.size());
  room.up.resize(scale.size());
  const bool box = domain.kind() == Domain::Kind::box;
  for (Index k = 0; k < scale.size(); ++k) {
    const double reach = scale[k] > 0 ? radius * scale[k] + 0x1p-1000 : 0;
    room.down[k] = box ? smaller(reach, row[k] - domain.lower()[k]) : reach;
    room.up[k] = box ? smaller(reach, domain.upper()[k] - row[k]) : reach;
  }
}

double Neighbourhood::largest_gain(const double* slopes, const Room& room, double radius) const {
  const Index count = scale.size();
  const auto [on_box, squares] =
      gain_sums(slopes, room.down.data(), room.up.data(), scale.data(), count);
  // Below, a slope that is not a number could pass for one with no room.
  if (std::isnan(on_box) && Eigen::Map<const Vector>(slopes, count).hasNaN()) {
    return kUnproved;
  }
  // Hoelder's inequality. The box alone is exact in the inf-norm.
  double dual = norm == Norm::l2 ? std::sqrt(squares + kUnderflow) : kUnproved;
  if (norm == Norm::l1) {
    dual = kUnderflow;
    for (Index k = 0; k < count; ++k) {
      if ((slopes[k] > 0 ? room.up[k] : room.down[k]) > 0) {
        dual = larger(dual, std::abs(slopes[k]) * scale[k]);
      }
    }
  }
  return std::fmin(on_box, radius * dual) * (1 + chain_error(count + 8)) + kUnderflow;
}

Domain Neighbourhood::cover(const double* row, double radius) const {
  const Vector center = Eigen::Map<const Vector>(row, scale.size());
  if (norm != Norm::linf) {
    return Domain::ball(above(radius * largest_entry(scale)), center);
  }
  Vector lower = center;
  Vector upper = center;
  for (Index k = 0; k < scale.size(); ++k) {
    if (scale[k] > 0) {
      lower[k] = below(row[k] - above(radius * scale[k]));
      upper[k] = above(row[k] + above(radius * scale[k]));
    }
  }
  if (domain.kind() == Domain::Kind::box) {
    lower = lower.cwiseMax(domain.lower());
    upper = upper.cwiseMin(domain.upper());
  }
  return Domain::box(std::move(lower), std::move(upper));
}

}  // namespace kinkbound::proof
