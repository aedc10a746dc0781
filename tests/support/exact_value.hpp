// A piecewise-linear network's outputs in rational arithmetic, straight from the definition.
#pragma once

#include <gmpxx.h>

#include <vector>

#include "kinkbound/network.hpp"

namespace kinkbound::support {

inline mpq_class exact_activation_value(const Activation& activation, const mpq_class& z) {
  const std::vector<double>& breakpoints = activation.breakpoints();
  mpq_class value = activation.parameter();
  mpq_class from = breakpoints.empty() ? 0 : breakpoints[0];
  size_t piece = 0;
  for (; piece < breakpoints.size() && z > mpq_class(breakpoints[piece]); ++piece) {
    value += mpq_class(activation.slopes()[piece]) * (mpq_class(breakpoints[piece]) - from);
    from = breakpoints[piece];
  }
  return value + mpq_class(activation.slopes()[piece]) * (z - from);
}

inline std::vector<mpq_class> exact_value(const Network& network, const Vector& x) {
  const auto row_times_x = [&](const Matrix& matrix, Index row) {
    mpq_class sum;
    for (Index k = 0; k < matrix.cols(); ++k) {
      sum += mpq_class(matrix(row, k)) * mpq_class(x[k]);
    }
    return sum;
  };
  std::vector<mpq_class> values(network.output_bias.begin(), network.output_bias.end());
  for (Index output = 0; output < network.skip.rows(); ++output) {
    values[output] += row_times_x(network.skip, output);
  }
  for (Index unit = 0; unit < network.width(); ++unit) {
    const mpq_class z = row_times_x(network.hidden_weight, unit) + network.hidden_bias[unit];
    const mpq_class hidden = exact_activation_value(network.activation(unit), z);
    for (Index output = 0; output < network.outputs(); ++output) {
      values[output] += mpq_class(network.output_weight(output, unit)) * hidden;
    }
  }
  return values;
}

}  // namespace kinkbound::support
