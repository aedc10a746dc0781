// A graph's linear steps on a batch that holds one vector in each row. Rounding is as for
// LinearOperator.
#pragma once

#include "model/linear_operator.hpp"

namespace kinkbound::proof {

/// out += in * step', which applies the step to each row.
void add_applied(Matrix& out, const LinearOperator& step, const Matrix& in);
/// out += in * step, which applies its transpose.
void add_pulled_back(Matrix& out, const LinearOperator& step, const Matrix& in);

/// The step with the absolute value of each entry.
LinearOperator absolute_step(const LinearOperator& step);

}  // namespace kinkbound::proof
