#include "proof/arithmetic/farkas.hpp"

#include <algorithm>

namespace kinkbound::proof {
namespace {

using Integers = std::vector<mpz_class>;

/// Makes `denominator` a multiple of all theirs.
void clear_denominators(mpz_class& denominator, const std::vector<Rational>& values) {
  for (const Rational& value : values) {
    if (mpz_divisible_p(denominator.get_mpz_t(), value.get_den_mpz_t()) == 0) {
      denominator = lcm(denominator, value.get_den());
    }
  }
}

Integers times_denominator(const std::vector<Rational>& values, const mpz_class& denominator) {
  Integers integers;
  integers.reserve(values.size());
  for (const Rational& value : values) {
    integers.emplace_back(value.get_num() * (denominator / value.get_den()));
  }
  return integers;
}

// A positive multiple of a solution of gram * weights = right, where there is one, by Bareiss's
// fraction-free elimination. An unknown whose row depends on earlier ones keeps its guess. A Gram
// matrix needs no pivoting: a zero on its diagonal means a zero row.
Integers solve_gram(std::vector<Integers> gram, Integers right, const Integers& guesses) {
  const size_t size = gram.size();
  mpz_class pivot = 1;
  const auto eliminate = [&](mpz_class& entry, size_t k, size_t i, const mpz_class& above) {
    entry *= gram[k][k];
    mpz_submul(entry.get_mpz_t(), gram[k][i].get_mpz_t(), above.get_mpz_t());
    mpz_divexact(entry.get_mpz_t(), entry.get_mpz_t(), pivot.get_mpz_t());
  };
  for (size_t k = 0; k < size; ++k) {
    if (gram[k][k] == 0) {
      continue;
    }
    for (size_t i = k + 1; i < size; ++i) {
      for (size_t j = i; j < size; ++j) {
        eliminate(gram[i][j], k, i, gram[k][j]);
      }
      eliminate(right[i], k, i, right[k]);
    }
    pivot = gram[k][k];
  }
  for (size_t k = size; k-- > 0;) {
    right[k] *= pivot;
    for (size_t j = k + 1; j < size; ++j) {
      right[k] -= gram[k][j] * right[j];
    }
    right[k] = gram[k][k] == 0 ? mpz_class(guesses[k] * pivot) : mpz_class(right[k] / gram[k][k]);
  }
  return right;
}

// The combination is at most 0 on all of the ball. One whose normal vanishes is constant, so that
// the test then holds for any domain. `gram` and `offsets` are `scale` times the true ones.
bool refutes(const std::vector<Integers>& gram, const Integers& offsets, const mpz_class& scale,
             const Integers& weights, double radius) {
  mpz_class offset;
  mpz_class squared_norm;
  for (size_t i = 0; i < weights.size(); ++i) {
    offset += weights[i] * offsets[i];
    mpz_class later;
    for (size_t j = i + 1; j < weights.size(); ++j) {
      later += weights[j] * gram[i][j];
    }
    squared_norm += weights[i] * (weights[i] * gram[i][i] + 2 * later);
  }
  const Rational exact_radius(radius);
  return std::ranges::none_of(weights, [](const mpz_class& weight) { return weight < 0; }) &&
         std::ranges::any_of(weights, [](const mpz_class& weight) { return weight > 0; }) &&
         offset <= 0 &&
         (squared_norm == 0 ||
          (radius > 0 && exact_radius * exact_radius * squared_norm * scale <= offset * offset));
}

}  // namespace

bool share_no_point(const ExactHalfspaces& halfspaces, double radius) {
  mpz_class scale = 1;
  clear_denominators(scale, halfspaces.offsets);
  for (const std::vector<Rational>& row : halfspaces.gram) {
    clear_denominators(scale, row);
  }
  std::vector<Integers> gram;
  for (const std::vector<Rational>& row : halfspaces.gram) {
    gram.push_back(times_denominator(row, scale));
  }
  const Integers offsets = times_denominator(halfspaces.offsets, scale);
  const std::vector<Rational> exact_guesses(halfspaces.guesses.begin(), halfspaces.guesses.end());
  mpz_class guess_scale = 1;
  clear_denominators(guess_scale, exact_guesses);
  const Integers guesses = times_denominator(exact_guesses, guess_scale);

  Integers right(offsets.size());
  if (refutes(gram, offsets, scale, solve_gram(gram, right, guesses), radius)) {
    return true;
  }
  // Where the offsets must cancel exactly too, they join the normals.
  std::vector<Integers> homogeneous = gram;
  for (size_t i = 0; i < gram.size(); ++i) {
    for (size_t j = i; j < gram.size(); ++j) {
      homogeneous[i][j] = gram[i][j] * scale + offsets[i] * offsets[j];
    }
  }
  if (refutes(gram, offsets, scale, solve_gram(std::move(homogeneous), right, guesses), radius)) {
    return true;
  }
  // Failing a dependency: the multipliers of the point on all the planes nearest to the center.
  for (size_t i = 0; i < right.size(); ++i) {
    right[i] = -offsets[i] * guess_scale;
  }
  return radius > 0 && refutes(gram, offsets, scale, solve_gram(gram, right, guesses), radius);
}

}  // namespace kinkbound::proof
