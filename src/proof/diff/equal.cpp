#include "proof/diff/equal.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "model/question.hpp"
#include "model/ridge/parallel_rows.hpp"
#include "proof/witness/value_point.hpp"

namespace kinkbound::proof {
namespace {

/// The kink form leaves out smooth units that are constant on the domain.
bool smooth_constants_cancel(const Network& network, const Question& question,
                             const KinkForm& form) {
  const Matrix& rows = form.rows(network);
  std::map<std::tuple<Rational, Activation::Kind, double>, ExactVector> sums;
  for (Index unit = 0; unit < network.width(); ++unit) {
    const Activation& activation = network.activation(unit);
    if (!activation.is_piecewise_linear() && leading_column(rows, unit) == rows.cols()) {
      ExactVector& sum = sums[{form.biases[unit], activation.kind(), activation.parameter()}];
      sum.resize(chosen_outputs(network, question));
      for (Index k = 0; k < std::ssize(sum); ++k) {
        sum[k] += chosen_entry(network.output_weight, question, k, unit);
      }
    }
  }
  return std::ranges::all_of(sums, [](const auto& entry) { return is_zero(entry.second); });
}

/// One output's entry of a vector that belongs to `direction`.
Rational direction_entry(const Network& network, const Question& question,
                         const Direction& direction, const ExactVector& vector, Index output) {
  if (!direction.factored) {
    return vector[output];
  }
  return vector[0] * chosen_entry(network.output_weight, question, output, direction.units[0]);
}

bool linear_part_is_zero(const Network& network, const Question& question, const KinkForm& form) {
  if (form.directions.empty()) {
    return true;
  }
  const Matrix columns = form.rows(network).transpose();
  for (Index output = 0; output < chosen_outputs(network, question); ++output) {
    ExactVector slopes(network.width());
    for (const Direction& direction : form.directions) {
      slopes[direction.units[0]] =
          direction_entry(network, question, direction, direction.first_slope, output);
    }
    if (!is_zero(slopes) && !is_zero(exact_product(columns, slopes))) {
      return false;
    }
  }
  return true;
}

/// On the circle a kink is two points, and kinks that share points can cancel there. Two lines
/// with rational coefficients meet at a rational point, so a kink with irrational ends stays.
bool kinks_cancel_on_circle(const Network& network, const Question& question,
                            const KinkForm& form) {
  const Index outputs = chosen_outputs(network, question);
  std::map<std::pair<Rational, Rational>, ExactVector> gradient_jumps;
  for (const Direction& direction : form.directions) {
    const Rational a = network.hidden_weight(direction.units[0], 0);
    const Rational b = network.hidden_weight(direction.units[0], 1);
    const Rational square = a * a + b * b;
    for (const Kink& kink : direction.kinks) {
      const Rational& t = kink.threshold;
      const Rational rest = square - t * t;
      const Rational root(mpz_class(sqrt(rest.get_num())), mpz_class(sqrt(rest.get_den())));
      if (root.get_num() * root.get_num() != rest.get_num() ||
          root.get_den() * root.get_den() != rest.get_den()) {
        return false;
      }
      // Going anticlockwise, the unit turns on at one end and off at the other.
      for (const int side : {-1, 1}) {
        ExactVector& sum = gradient_jumps[{(t * a - side * root * b) / square,
                                           (t * b + side * root * a) / square}];
        sum.resize(2 * outputs);
        for (Index k = 0; k < outputs; ++k) {
          const Rational jump = side * direction_entry(network, question, direction, kink.jump, k);
          sum[2 * k] += jump * a;
          sum[2 * k + 1] += jump * b;
        }
      }
    }
  }
  return std::ranges::all_of(gradient_jumps,
                             [](const auto& entry) { return is_zero(entry.second); });
}

/// Smooth units that cancel get the same approximate value, so the centers are exact.
bool vanishes_at(const Network& network, const Question& question, const Vector& x) {
  return std::ranges::all_of(enclose_chosen(network, question, ExactPoint(x)),
                             [](const Enclosure& output) { return output.center == 0; });
}

bool vanishes(const Network& network, const Question& question, const KinkForm& form) {
  const Domain& domain = question.domain;
  Vector x = Vector::Zero(network.inputs());
  if (domain.kind() == Domain::Kind::sphere && network.inputs() == 2) {
    const auto vanishes_on_axis = [&](double first, double second) {
      x[0] = first;
      x[1] = second;
      return vanishes_at(network, question, x);
    };
    return kinks_cancel_on_circle(network, question, form) && vanishes_on_axis(1, 0) &&
           vanishes_on_axis(0, 1) && vanishes_on_axis(-1, 0);
  }
  if (domain.kind() != Domain::Kind::all) {
    x = domain.kind() == Domain::Kind::box ? domain.lower() : domain.center();
  }
  // With no kink across the sphere, the network is affine on the ball and so at its center too.
  return form.kink_count() == 0 && linear_part_is_zero(network, question, form) &&
         vanishes_at(network, question, x);
}

}  // namespace

DiffVerdict decide_zero(const Network& network, const Question& checked, const KinkForm& form) {
  if (!form.smooth_terms.empty() || !smooth_constants_cancel(network, checked, form)) {
    return DiffVerdict::undecided;
  }
  return vanishes(network, checked, form) ? DiffVerdict::equal : DiffVerdict::different;
}

}  // namespace kinkbound::proof
