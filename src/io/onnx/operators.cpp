#include "io/onnx/operators.hpp"

#include <algorithm>

namespace kinkbound::io {

bool is_elementwise(const Operator& op) {
  return std::ranges::count(arithmetic_operators(), op.name, &Operator::name) > 0 ||
         std::ranges::count(activation_operators(), op.name, &Operator::name) > 0;
}

const Operator* find_operator(std::string_view name) {
  for (const auto family :
       {arithmetic_operators(), product_operators(), window_operators(), resize_operators(),
        einsum_operators(), statistics_operators(), selection_operators(), quantised_operators(),
        shape_operators(), constant_operators(), activation_operators()}) {
    if (const auto found = std::ranges::find(family, name, &Operator::name);
        found != family.end()) {
      return &*found;
    }
  }
  return nullptr;
}

}  // namespace kinkbound::io
