#pragma once

#include <Eigen/Core>

namespace kinkbound {

using Index = Eigen::Index;

// Unaligned storage lets code built for any vector width pass these in and out.
using Matrix = Eigen::Matrix<double, -1, -1, Eigen::RowMajor | Eigen::DontAlign>;
using Vector = Eigen::Matrix<double, -1, 1, Eigen::ColMajor | Eigen::DontAlign>;

}  // namespace kinkbound
