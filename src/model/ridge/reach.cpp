#include "model/ridge/reach.hpp"

namespace kinkbound {

Reach::Reach(const Domain& domain, const double* row, Index size)
    : bounded_(domain.kind() != Domain::Kind::all) {
  if (domain.kind() == Domain::Kind::box) {
    const auto rising = Eigen::Map<const Vector>(row, size).array() > 0;
    const Vector top = rising.select(domain.upper(), domain.lower());
    const Vector bottom = rising.select(domain.lower(), domain.upper());
    const Rational high = exact_dot(row, top.data(), size);
    middle_ = (high + exact_dot(row, bottom.data(), size)) / 2;
    squared_radius_ = (high - middle_) * (high - middle_);
  } else if (bounded_) {
    const Rational radius(domain.radius());
    middle_ = exact_dot(row, domain.center().data(), size);
    squared_radius_ = radius * radius * exact_dot(row, row, size);
  }
}

Reach::Place Reach::place(const Rational& value) const {
  if (!bounded_) {
    return Place::inside;
  }
  const Rational offset = value - middle_;
  if (offset * offset < squared_radius_) {
    return Place::inside;
  }
  return offset < 0 ? Place::below : Place::above;
}

}  // namespace kinkbound
