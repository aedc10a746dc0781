#include "proof/graph/lanes/kernel.hpp"

namespace kinkbound::proof::lanes {

const Kernel kPlainKernel{kWidth, bound_in_lanes<>};

}  // namespace kinkbound::proof::lanes
