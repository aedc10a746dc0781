#include "proof/cells/region.hpp"

// Whatever the files in lanes/ use is included here, so that it is compiled for any processor.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <tuple>

#include "base/random.hpp"
#include "proof/activations/bending.hpp"
#include "proof/activations/smooth.hpp"
#include "proof/arithmetic/rounding.hpp"
#include "proof/cells/arena.hpp"
#include "proof/cells/exact_walls.hpp"
#include "proof/tree/input_region.hpp"

#if defined(__x86_64__) && !defined(__clang__) && !defined(KINKBOUND_SANITIZED)
#define KINKBOUND_WIDE_CELLS
#include <immintrin.h>

#pragma GCC push_options
#pragma GCC target("avx2,bmi,bmi2,popcnt")
namespace kinkbound::proof::four_lanes {
constexpr int kWidth = 4;
namespace narrow {
constexpr int kAffineLanes = 8;
#include "proof/cells/lanes/all.hpp"
}  // namespace narrow
namespace wide {
constexpr int kAffineLanes = 16;
#include "proof/cells/lanes/all.hpp"  // NOLINT(readability-duplicate-include)
}  // namespace wide
}  // namespace kinkbound::proof::four_lanes
#pragma GCC pop_options

#pragma GCC push_options
#pragma GCC target("avx512f,avx512dq,avx512vl,bmi,bmi2,popcnt")
namespace kinkbound::proof::eight_lanes {
constexpr int kWidth = 8;
namespace narrow {
constexpr int kAffineLanes = 8;
#include "proof/cells/lanes/all.hpp"  // NOLINT(readability-duplicate-include)
}  // namespace narrow
namespace wide {
constexpr int kAffineLanes = 16;
#include "proof/cells/lanes/all.hpp"  // NOLINT(readability-duplicate-include)
}  // namespace wide
}  // namespace kinkbound::proof::eight_lanes
#pragma GCC pop_options
#endif

namespace kinkbound::proof {
namespace two_lanes {
constexpr int kWidth = 2;
constexpr int kAffineLanes = 16;
#include "proof/cells/lanes/all.hpp"  // NOLINT(readability-duplicate-include)
}  // namespace two_lanes

bool CellProblem::suits(const GraphProblem& problem) {
  constexpr Index kMostValues = Index{1} << 21;
  constexpr size_t kMostBreakpoints = 256;
  constexpr Index kMostSmoothUnits = 64;
  if (problem.inputs() > kMostCellInputs || problem.first_value.back() > kMostValues) {
    return false;
  }
  Index smooth_units = 0;
  std::vector<bool> after_smooth;
  for (const GraphNode& node : problem.nodes) {
    const bool fed = std::ranges::any_of(
        node.terms, [&](const GraphTerm& term) { return after_smooth[term.source]; });
    const Index before = smooth_units;
    for (Index j = 0; j < node.size() && node.has_units(); ++j) {
      if (fed || node.activation(j).breakpoints().size() > kMostBreakpoints) {
        return false;
      }
      smooth_units += node.activation(j).is_piecewise_linear() ? 0 : 1;
    }
    after_smooth.push_back(fed || smooth_units > before);
  }
  return smooth_units <= smaller(kMostSmoothUnits, problem.units() - smooth_units);
}

std::unique_ptr<CellProblem> CellProblem::make(const GraphProblem& problem, CellSettings settings) {
  if (!suits(problem)) {
    return nullptr;
  }
#ifdef KINKBOUND_WIDE_CELLS
  const bool narrow = problem.inputs() < eight_lanes::narrow::kAffineLanes;
  if (settings.most_lanes >= 8 && __builtin_cpu_supports("x86-64-v4") != 0) {
    return (narrow ? eight_lanes::narrow::fold_problem : eight_lanes::wide::fold_problem)(problem,
                                                                                          settings);
  }
  if (settings.most_lanes >= 4 && __builtin_cpu_supports("x86-64-v3") != 0) {
    return (narrow ? four_lanes::narrow::fold_problem : four_lanes::wide::fold_problem)(problem,
                                                                                        settings);
  }
#endif
  return two_lanes::fold_problem(problem, settings);
}

}  // namespace kinkbound::proof
