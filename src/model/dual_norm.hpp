#pragma once

#include "kinkbound/question.hpp"

namespace kinkbound {

/// The norm of a gradient, where steps are measured in `norm`.
constexpr Norm dual(Norm norm) {
  if (norm == Norm::l2) {
    return norm;
  }
  return norm == Norm::l1 ? Norm::linf : Norm::l1;
}

}  // namespace kinkbound
