#pragma once

#include <vector>

#include "kinkbound/graph.hpp"
#include "model/rules/numbers.hpp"

namespace kinkbound {

/// value[output] = the sum of u[left] * u[right]. The terms are sorted by output.
struct Products {
  static constexpr const char* kTitle = "a product";
  std::vector<GraphBuilder::Product> terms;

  [[nodiscard]] std::string signature() const {
    std::string text = "products";
    for (const auto& [output, left, right] : terms) {
      fmt::format_to(std::back_inserter(text), ":{},{},{}", output, left, right);
    }
    return text;
  }
  [[nodiscard]] bool fits(Index size) const {
    const auto inside = [&](const GraphBuilder::Product& term) {
      const auto [least, most] = std::minmax({term.output, term.left, term.right});
      return least >= 0 && most < size;
    };
    return std::ranges::all_of(terms, inside) &&
           std::ranges::is_sorted(terms, {}, &GraphBuilder::Product::output);
  }
};

namespace formulas {

template <typename T>
void value(const Products& rule, std::span<const T> u, std::span<T> z) {
  for (const auto& [output, left, right] : rule.terms) {
    z[output] = z[output] + (left == right ? square(u[left]) : u[left] * u[right]);
  }
}

template <typename T>
void pull_back(const Products& rule, std::span<const T> u, const double* g, std::span<T> back) {
  for (const auto& [output, left, right] : rule.terms) {
    back[left] = back[left] + T(g[output]) * u[right];
    back[right] = back[right] + T(g[output]) * u[left];
  }
}

}  // namespace formulas
}  // namespace kinkbound
