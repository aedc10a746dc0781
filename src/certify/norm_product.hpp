#pragma once

#include "proof/graph/problem.hpp"

namespace kinkbound {

/// The 2-norm of diag(row_scales) * step * diag(column_scales), from below. It stops once a product
/// adds less than the share `tolerance`.
double estimate_norm(const LinearOperator& step, const Vector& row_scales,
                     const Vector& column_scales, double tolerance);

/// Estimates |output weight| * (steepest slope) * |hidden weight| + |skip|, the bound that people
/// use without a solver. Always finite.
double norm_product(const Network& network, const Question& question);
/// The same at any depth: norms multiply along a path, and add where paths meet. Two different
/// norms are compared through the 2-norm.
double norm_product(const proof::GraphProblem& problem, const Question& question);

/// The same, but infinite where it would keep a caller who has asked to stop waiting.
double norm_product_unless_stopped(const proof::GraphProblem& problem, const Question& question);

}  // namespace kinkbound
