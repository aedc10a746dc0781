#include "proof/ridge/exact_emptiness.hpp"

#include <algorithm>
#include <vector>

#include "proof/arithmetic/farkas.hpp"

namespace kinkbound::proof {

bool exactly_empty(const Region& region, std::span<const Multiplier> multipliers) {
  constexpr size_t kMostExactConstraints = 48;
  if (multipliers.size() > kMostExactConstraints) {
    return false;
  }
  const Domain& domain = region.domain();
  const Index inputs = region.input_count();
  std::vector<std::vector<double>> normals;
  ExactHalfspaces halfspaces;
  for (const Multiplier& multiplier : multipliers) {
    std::vector<double> normal(inputs + 1);
    region.constraint(multiplier.constraint, normal.data());
    normal.pop_back();
    if (std::ranges::all_of(normal, [](double entry) { return entry == 0; })) {
      continue;
    }
    halfspaces.offsets.push_back(region.exact_last_entry(multiplier.constraint));
    if (domain.radius() > 0) {
      halfspaces.offsets.back() += exact_dot(normal.data(), domain.center().data(), inputs);
    }
    halfspaces.guesses.push_back(multiplier.weight);
    normals.push_back(std::move(normal));
  }
  halfspaces.gram.assign(normals.size(), std::vector<Rational>(normals.size()));
  for (size_t i = 0; i < normals.size(); ++i) {
    for (size_t j = i; j < normals.size(); ++j) {
      halfspaces.gram[i][j] = exact_dot(normals[i].data(), normals[j].data(), inputs);
    }
  }
  return share_no_point(halfspaces, domain.radius());
}

}  // namespace kinkbound::proof
