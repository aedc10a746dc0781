// A coupling's formulas are written once for every kind of number: doubles, numbers that carry
// derivatives, and enclosures. A number is made from a double, and has + - * /, `square`, `sqrt`,
// `exp`, `log`, `tanh`, `sigmoid`, `at_least` a double, and `rough`, a double near it.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <string>

#include "kinkbound/matrix.hpp"

namespace kinkbound {

inline bool divides(Index group, Index size) { return group > 0 && size % group == 0; }

namespace formulas {

using std::exp;
using std::log;
using std::sqrt;
using std::tanh;
inline double square(double x) { return x * x; }
inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
inline double at_least(double x, double least) { return x < least ? least : x; }
inline double rough(double x) { return x; }

}  // namespace formulas
}  // namespace kinkbound
