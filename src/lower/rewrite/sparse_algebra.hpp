// Sums and products of sparse steps, term by term, so that each processor gets the same bits. Each
// function sets `rounded` if its result is not exact.
#pragma once

#include <span>

#include "model/linear_operator.hpp"

namespace kinkbound::io::rewrite {

double exact_sum(double left, double right, bool& rounded);
Vector applied(const LinearOperator& step, const Vector& x, bool& rounded);
/// The sums of the rows of `steps` that `combination` names, where all their rows count as one
/// list.
LinearOperator combined(const LinearOperator& combination, std::span<const LinearOperator> steps,
                        bool& rounded);
LinearOperator summed(const LinearOperator& left, const LinearOperator& right, bool& rounded);

}  // namespace kinkbound::io::rewrite
