// Measurements in floating point that experiments share. None of them is a bound.
#pragma once

#include <vector>

#include "base/random.hpp"
#include "kinkbound/network.hpp"

namespace kinkbound::reproduction {

double row_product(const Matrix& a, Index i, const Matrix& b, Index j);

/// The paper's method: the largest norm of the gradient of a one-output network at `points`. If
/// `tangential`, they lie on the unit sphere and only the part along it counts. The paper takes
/// 6,000 uniform points and the data.
double sampled_slope(const Network& network, const Matrix& points, bool tangential);

/// Points of the sphere in the caps {x : <c, x> > threshold} of the unit rows c of `centres`, in
/// turn, at uniform heights. Uniform points of the sphere would miss small caps.
Matrix points_in_caps(const Matrix& centres, double threshold, Index count, Random& random);

/// |x_0|, as two ReLU units.
Network absolute_value(Index dim);

/// The s at which the mean of exp(((z - mean z) / s)^2) over `values` is 2.
double orlicz_norm(std::vector<double> values);

/// The least-squares slope of log y against log x.
double fitted_exponent(const std::vector<double>& x, const std::vector<double>& y);

}  // namespace kinkbound::reproduction
