#include "proof/exact_emptiness.hpp"

#include <algorithm>
#include <vector>

namespace kinkbound::proof {
namespace {

constexpr size_t kMostExactConstraints = 48;

using ExactRows = std::vector<std::vector<Rational>>;

/// <normal, x> + offset > 0.
struct ExactHalfspace {
  std::vector<double> normal;
  Rational offset;
  Rational guess;
};

Rational normal_dot(const ExactHalfspace& halfspace, const double* other) {
  return exact_dot(halfspace.normal.data(), other, std::ssize(halfspace.normal));
}

// Solves gram * weights = right where it can. An unknown whose row depends on earlier ones keeps
// its guess. A Gram matrix needs no pivoting: a zero on its diagonal means a zero row.
std::vector<Rational> solve_gram(ExactRows gram, std::vector<Rational> right,
                                 const std::vector<ExactHalfspace>& halfspaces) {
  const size_t size = gram.size();
  for (size_t k = 0; k < size; ++k) {
    for (size_t i = k + 1; i < size && gram[k][k] != 0; ++i) {
      const Rational factor = gram[k][i] / gram[k][k];
      for (size_t j = i; j < size; ++j) {
        gram[i][j] -= factor * gram[k][j];
      }
      right[i] -= factor * right[k];
    }
  }
  for (size_t k = size; k-- > 0;) {
    for (size_t j = k + 1; j < size; ++j) {
      right[k] -= gram[k][j] * right[j];
    }
    right[k] = gram[k][k] == 0 ? halfspaces[k].guess : Rational(right[k] / gram[k][k]);
  }
  return right;
}

// With offsets taken at the center of a ball: the combination is at most 0 on all of the ball. A
// combination whose normal vanishes is constant, so that the test then holds for any domain.
bool refutes(const ExactRows& gram, const std::vector<ExactHalfspace>& halfspaces,
             const std::vector<Rational>& weights, double radius) {
  Rational offset;
  Rational squared_norm;
  for (size_t i = 0; i < weights.size(); ++i) {
    offset += weights[i] * halfspaces[i].offset;
    for (size_t j = i; j < weights.size(); ++j) {
      squared_norm += (i == j ? 1 : 2) * weights[i] * weights[j] * gram[i][j];
    }
  }
  const Rational exact_radius(radius);
  return std::ranges::none_of(weights, [](const Rational& weight) { return weight < 0; }) &&
         std::ranges::any_of(weights, [](const Rational& weight) { return weight > 0; }) &&
         offset <= 0 &&
         (squared_norm == 0 ||
          (radius > 0 && exact_radius * exact_radius * squared_norm <= offset * offset));
}

}  // namespace

bool exactly_empty(const Region& region, std::span<const Multiplier> multipliers) {
  if (multipliers.size() > kMostExactConstraints) {
    return false;
  }
  const Domain& domain = region.form().domain;
  std::vector<ExactHalfspace> halfspaces;
  for (const Multiplier& multiplier : multipliers) {
    ExactHalfspace halfspace{std::vector<double>(region.box().size()),
                             region.exact_last_entry(multiplier.constraint), multiplier.weight};
    region.constraint(multiplier.constraint, halfspace.normal.data());
    halfspace.normal.pop_back();
    if (domain.radius() > 0) {
      halfspace.offset += normal_dot(halfspace, domain.center().data());
    }
    if (std::ranges::any_of(halfspace.normal, [](double entry) { return entry != 0; })) {
      halfspaces.push_back(std::move(halfspace));
    }
  }
  const size_t size = halfspaces.size();
  ExactRows gram(size, std::vector<Rational>(size));
  std::vector<Rational> right(size);
  for (size_t i = 0; i < size; ++i) {
    for (size_t j = i; j < size; ++j) {
      gram[i][j] = normal_dot(halfspaces[i], halfspaces[j].normal.data());
    }
  }
  if (refutes(gram, halfspaces, solve_gram(gram, right, halfspaces), domain.radius())) {
    return true;
  }
  // Failing a dependency: the multipliers of the point on all the planes nearest to the center.
  for (size_t i = 0; i < size; ++i) {
    right[i] = -halfspaces[i].offset;
  }
  return domain.radius() > 0 &&
         refutes(gram, halfspaces, solve_gram(gram, right, halfspaces), domain.radius());
}

}  // namespace kinkbound::proof
