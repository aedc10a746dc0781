#include "paper/reproduce/caps_bracket.hpp"

#include <algorithm>

#include "base/blas.hpp"
#include "model/question.hpp"
#include "proof/paper/constructions.hpp"
#include "proof/witness/witness_slope.hpp"

namespace kinkbound::reproduction {
namespace {

/// Two opposite caps give the gradient 4 (x_i - x_j) where they overlap, so the steepest lens is
/// that of the pair which only just does.
std::optional<Witness> lens_witness(const Dataset& data) {
  constexpr double kTouching = 0.125 + 1e-6;
  const Matrix inner = product(data.inputs, transposed(data.inputs));
  double cosine = 1;
  Index first = 0;
  Index second = 0;
  for (Index i = 0; i < data.size(); ++i) {
    for (Index j = 0; j < i; ++j) {
      if (data.labels(i, 0) != data.labels(j, 0) && inner(i, j) > kTouching &&
          inner(i, j) < cosine) {
        cosine = inner(i, j);
        first = i;
        second = j;
      }
    }
  }
  if (first == second) {
    return std::nullopt;
  }
  const double half_angle = std::acos(cosine) / 2;
  const double step = std::min(std::acos(0.75) - half_angle, half_angle) / 2;
  const double near = std::sin(half_angle + step) / std::sin(2 * half_angle);
  const double far = std::sin(half_angle - step) / std::sin(2 * half_angle);
  Witness witness{Vector(data.inputs.cols()), Vector(data.inputs.cols())};
  for (Index k = 0; k < data.inputs.cols(); ++k) {
    witness.x[k] = near * data.inputs(first, k) + far * data.inputs(second, k);
    witness.y[k] = far * data.inputs(first, k) + near * data.inputs(second, k);
  }
  return witness;
}

}  // namespace

Interval caps_bracket(const Dataset& data, const Construction& built) {
  Interval bracket{0, built.upper.value_or(HUGE_VAL)};
  if (built.separation) {
    bracket.upper = std::min(
        bracket.upper,
        proof::CapGeometry(data.inputs).pairwise_constant(built.separation->inner_product));
  }
  if (const std::optional<Witness> witness = lens_witness(data)) {
    Question question;
    question.domain = built.domain;
    bracket.lower =
        proof::witness_slope(built.network, checked_question(built.network, question), *witness);
  }
  return bracket;
}

}  // namespace kinkbound::reproduction
