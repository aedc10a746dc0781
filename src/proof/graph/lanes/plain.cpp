#include "proof/graph/lanes/kernel.hpp"

namespace kinkbound::proof::lanes {

bool has_formulas(Shape shape) {
  return with_shape(shape, []<Shape>() {});
}

const Kernel kPlainKernel{kWidth, bound_in_lanes<>};

}  // namespace kinkbound::proof::lanes
