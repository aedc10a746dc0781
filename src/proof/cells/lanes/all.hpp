// Included by cells/region.cpp once for each kWidth and kAffineLanes, in a namespace of their own.
// Each file uses those before it.

// clang-format off
#include "proof/cells/lanes/lanes.hpp"
#include "proof/cells/lanes/polytope.hpp"
#include "proof/cells/lanes/folding.hpp"
#include "proof/cells/lanes/root_fold.hpp"
#include "proof/cells/lanes/relaxation.hpp"
#include "proof/cells/lanes/low_rank.hpp"
#include "proof/cells/lanes/ball.hpp"
#include "proof/cells/lanes/path.hpp"
#include "proof/cells/lanes/region.hpp"
// clang-format on
