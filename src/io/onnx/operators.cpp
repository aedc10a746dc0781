#include "io/onnx/operators.hpp"

#include <algorithm>

namespace kinkbound::io {

const Operator* find_operator(std::string_view name) {
  for (const auto family :
       {arithmetic_operators(), product_operators(), window_operators(), einsum_operators(),
        statistics_operators(), selection_operators(), quantised_operators(), shape_operators(),
        constant_operators(), activation_operators()}) {
    if (const auto found = std::ranges::find(family, name, &Operator::name);
        found != family.end()) {
      return &*found;
    }
  }
  return nullptr;
}

}  // namespace kinkbound::io
