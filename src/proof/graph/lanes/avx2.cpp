// CMakeLists.txt gives this file its instruction set.
#include "proof/graph/lanes/kernel.hpp"

namespace kinkbound::proof::lanes {

const Kernel kAvx2Kernel{kWidth, bound_in_lanes<>};

}  // namespace kinkbound::proof::lanes
