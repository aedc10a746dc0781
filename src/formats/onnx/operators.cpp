#include "formats/onnx/operators.hpp"

#include <algorithm>

namespace kinkbound::io {
namespace {

const Operator* find_among(std::initializer_list<std::span<const Operator>> families,
                           std::string_view name) {
  for (const auto family : families) {
    if (const auto found = std::ranges::find(family, name, &Operator::name);
        found != family.end()) {
      return &*found;
    }
  }
  return nullptr;
}

}  // namespace

bool is_elementwise(const Operator& op) {
  return find_among({arithmetic_operators(), activation_operators(), functions_of_constants()},
                    op.name) != nullptr;
}

const Operator* find_operator(std::string_view name, bool on_constants) {
  const Operator* general =
      find_among({arithmetic_operators(), product_operators(), window_operators(),
                  resize_operators(), statistics_operators(), selection_operators(),
                  quantised_operators(), shape_operators(), constant_operators(),
                  activation_operators(), normalisation_operators(), recurrent_operators()},
                 name);
  const Operator* special =
      find_among({functions_of_constants(), operators_on_constant_axes()}, name);
  return special != nullptr && (on_constants || general == nullptr) ? special : general;
}

}  // namespace kinkbound::io
