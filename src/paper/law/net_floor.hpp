// Tests A1 to B2: a union bound over a net of functions, for any class whose entropy is known.
#pragma once

#include "paper/law/claim.hpp"

namespace kinkbound::law {

enum class FitRate { a1, a2, a3, b1, b2 };

/// R: one function comes within `radius` of the labels with probability at most exp(-R).
double fit_exponent(const FloorClaim& claim, FitRate rate, double lipschitz, double radius);

/// A function within `radius` of the labels deviates from its mean by at least this, in root mean
/// square.
double forced_spread(const FloorClaim& claim, double radius);
/// For noisy labels, its sample covariance with the noise is at least this, if this is positive.
double forced_covariance(const FloorClaim& claim, double radius);

/// H: the logarithm of the size of a net of this mesh among the functions with this constant.
using Entropy = std::function<double(double lipschitz, double mesh)>;

/// One test at one constant, with the best mesh found. It may or may not hold.
FloorProof net_test(const FloorClaim& claim, const Entropy& entropy, FitRate rate,
                    double lipschitz);

/// The largest floor among the tests that apply.
ScalarFloor net_floor(const FloorClaim& claim, const Entropy& entropy, FloorRange range);

}  // namespace kinkbound::law
