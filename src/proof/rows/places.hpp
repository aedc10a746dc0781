// Whether a domain holds the rows, or the law's domain. Domains are written out in their dimension.
#pragma once

#include <optional>
#include <vector>

#include "kinkbound/domain.hpp"

namespace kinkbound::proof {

/// For each row, whether it lies exactly in the domain. On the sphere no row counts.
std::vector<bool> rows_inside(const Domain& domain, const Matrix& inputs);

/// True only if the domain holds the sphere of this radius around the origin, and so, unless it is
/// that sphere, the ball.
bool holds_sphere(const Domain& domain, double radius);

/// A bound on the rows' distances from the unit sphere, if all are within 0.001 of it.
std::optional<double> distance_from_sphere(const Matrix& inputs);

}  // namespace kinkbound::proof
