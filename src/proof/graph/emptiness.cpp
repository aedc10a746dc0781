#include "proof/graph/emptiness.hpp"

#include <optional>

#include "proof/arithmetic/definite.hpp"
#include "proof/arithmetic/farkas.hpp"
#include "proof/arithmetic/rounding.hpp"
#include "proof/witness/enclose.hpp"

namespace kinkbound::proof {
namespace {

constexpr size_t kMostExactHalfspaces = 80;
/// Multiplications of rationals, over all the cuts of one claim.
constexpr double kMostExactWork = 0x1p22;

/// <normal, x> + offset.
struct ExactAffine {
  std::vector<Rational> normal;
  Rational offset;
};

/// The sum's largest value on a box, whose own faces need no weights.
bool negative_on_box(const GraphRegion& region, const Ranges& ranges,
                     std::span<const Multiplier> multipliers, BackSubstitution& substitution) {
  std::vector<Seed> seeds;
  double levels = 0;
  double size = 0;
  for (const auto& [constraint, weight] : multipliers) {
    if (constraint >= region.face_count()) {
      const UnitCut& cut = region.cuts()[constraint - region.face_count()];
      seeds.push_back({cut.unit, 0, cut.sign() * weight});
      levels += cut.sign() * weight * cut.level;
      size += std::abs(weight * cut.level);
    }
  }
  std::ranges::stable_sort(seeds, {}, &Seed::unit);
  substitution.run(ranges, seeds, 1);
  const double least_sum = levels - (chain_error(std::ssize(seeds)) * size + kUnderflow);
  return substitution.maxima(region)[0] < least_sum;
}

/// The same on a ball, where the box's faces count. A face is <g, (x, 1)> >= 0.
bool negative_on_ball(const GraphRegion& region, const Ranges& ranges,
                      std::span<const Multiplier> multipliers, BackSubstitution& substitution) {
  if (negative_on_box(region, ranges, multipliers, substitution)) {
    return true;
  }
  const Domain& ball = region.domain();
  const View<double> found = substitution.slopes();
  Vector slopes(region.input_count());
  for (Index k = 0; k < slopes.size(); ++k) {
    slopes[k] = found.data[k * found.stride];
  }
  const Vector extent = ball.center().cwiseAbs().array() + ball.radius();
  double constant = substitution.bias(0) + substitution.offset(0);
  double size = std::abs(substitution.bias(0)) + std::abs(substitution.offset(0)) +
                slopes.cwiseAbs().dot(extent);
  for (const auto& [constraint, weight] : multipliers) {
    double term = 0;
    if (constraint >= region.face_count()) {
      const UnitCut& cut = region.cuts()[constraint - region.face_count()];
      term = -cut.sign() * weight * cut.level;
    } else if (const Index k = constraint / 2; k < slopes.size()) {
      const bool lower = constraint % 2 == 0;
      slopes[k] += lower ? weight : -weight;
      term = lower ? -weight * region.box()[k].low : weight * region.box()[k].high;
      size += weight * extent[k];
    }
    constant += term;
    size += std::abs(term);
  }
  const double largest = constant + slopes.dot(ball.center()) +
                         ball.radius() * norm_above(slopes.data(), slopes.size());
  const double share = chain_error(2 * (slopes.size() + std::ssize(multipliers)) + 8);
  return largest + (share * size + 2 * substitution.error(0) + kUnderflow) < 0;
}

// On R^d no rounded sum is negative everywhere. But let the rows of A be the weighted constraints,
// over y = (x, w). If A y >= 0 then |A y| <= the sum of A y = <r, y>, where r is the sum of the
// rows. So only y = 0 is left if the least singular value of A is above |r|.
bool spanning_on_whole_space(const GraphRegion& region, const Ranges& ranges,
                             std::span<const Multiplier> multipliers,
                             BackSubstitution& substitution) {
  const Index inputs = region.input_count();
  const Index count = std::ssize(multipliers);
  // Only a region with cuts works out its absolute sums.
  if (count <= inputs + 1 || ranges.absolute_sums[inputs] == 0) {
    return false;
  }
  std::vector<Seed> seeds;
  Matrix rows = Matrix::Zero(count, inputs + 1);
  for (Index c = 0; c < count; ++c) {
    const auto [constraint, weight] = multipliers[c];
    rows(c, inputs) = weight;
    if (constraint >= region.face_count()) {
      const UnitCut& cut = region.cuts()[constraint - region.face_count()];
      seeds.push_back({cut.unit, c, cut.sign() * weight});
      rows(c, inputs) *= -cut.sign() * cut.level;
    }
  }
  std::ranges::stable_sort(seeds, {}, &Seed::unit);
  substitution.run(ranges, seeds, count);
  const View<double> slopes = substitution.slopes();
  double error = 0;
  for (Index c = 0; c < count; ++c) {
    for (Index k = 0; k < inputs; ++k) {
      rows(c, k) = slopes.data[k * slopes.stride + c];
    }
    const double size = rows.row(c).cwiseAbs().sum() + std::abs(substitution.bias(c)) +
                        std::abs(substitution.offset(c));
    error += substitution.error(c) + chain_error(count + 4) * size;
    rows(c, inputs) += substitution.bias(c) + substitution.offset(c);
  }
  const Vector sum = rows.colwise().sum();
  const double least = above(norm_above(sum.data(), sum.size()) + 3 * error);
  Matrix gram = above(least * least) * -Matrix::Identity(inputs + 1, inputs + 1);
  add_gram(gram, transposed(rows));
  const double size = rows.squaredNorm() + least * least;
  return size < 1e100 && proves_definite(gram, chain_error(count + 2) * size + kUnderflow,
                                         substitution.safety_factor());
}

/// Turns the coefficient of a stable unit's value into that of its pre-activation.
void pass_stable_unit(const Activation& activation, const UnitBounds& unit, Rational& coefficient,
                      Rational& offset) {
  // The only smooth unit that can be stable is ELU, whose straight pieces pass through 0.
  if (activation.is_piecewise_linear() && !is_homogeneous(activation)) {
    const Rational inside = std::clamp(0.0, unit.range.low, unit.range.high);
    offset += coefficient * (exact_value(activation, inside) - inside * unit.slopes.low);
  }
  if (unit.slopes.low != 1) {
    coefficient *= unit.slopes.low;
  }
}

/// A unit's pre-activation, if only stable units feed it.
std::optional<ExactAffine> exact_pre_activation(const GraphProblem& problem, const Ranges& ranges,
                                                Index unit, double& work_left) {
  const Index top = problem.node_of(unit);
  std::vector<std::vector<Rational>> coefficients(top + 1);
  coefficients[0].resize(problem.inputs());
  coefficients[top].resize(problem.nodes[top].size());
  coefficients[top][unit - problem.first_unit[top]] = 1;
  Rational offset;
  Rational product;
  for (Index index = top; index > 0; --index) {
    const GraphNode& node = problem.nodes[index];
    for (Index j = 0; j < std::ssize(coefficients[index]); ++j) {
      Rational& coefficient = coefficients[index][j];
      if (coefficient != 0 && index < top && node.has_units()) {
        const UnitBounds& bounds = ranges.units[problem.first_unit[index] + j];
        if (!bounds.stable() || node.coupling() ||
            !(node.activation(j).is_piecewise_linear() ||
              node.activation(j).kind() == Activation::Kind::elu)) {
          return std::nullopt;
        }
        pass_stable_unit(node.activation(j), bounds, coefficient, offset);
      }
      if (coefficient == 0) {
        continue;
      }
      if ((work_left -= static_cast<double>(longest_sum(node))) < 0) {
        return std::nullopt;
      }
      offset += coefficient * node.bias[j];
      for (const GraphTerm& term : node.terms) {
        std::vector<Rational>& sums = coefficients[term.source];
        sums.resize(term.step.cols());
        term.step.for_each_in_row(j, [&](Index k, double weight) {
          product = weight;
          product *= coefficient;
          sums[k] += product;
        });
      }
    }
  }
  return ExactAffine{std::move(coefficients[0]), std::move(offset)};
}

std::optional<ExactAffine> exact_constraint(const GraphRegion& region, const Ranges& ranges,
                                            Index constraint, double& work_left) {
  if (constraint < region.face_count()) {
    std::vector<double> g(region.box().size());
    region.face(constraint, g.data());
    return ExactAffine{{g.begin(), g.end() - 1}, g.back()};
  }
  const UnitCut& cut = region.cuts()[constraint - region.face_count()];
  std::optional<ExactAffine> form =
      exact_pre_activation(region.problem(), ranges, cut.unit, work_left);
  if (form) {
    form->offset = (form->offset - cut.level) * cut.sign();
    for (Rational& entry : form->normal) {
      entry *= cut.sign();
    }
  }
  return form;
}

/// Scales a half-space by a power of two, so that its normal is whole.
std::vector<mpz_class> whole_normal(ExactAffine& form, double& guess) {
  long shift = 0;
  for (const Rational& entry : form.normal) {
    shift = larger(shift, static_cast<long>(mpz_sizeinbase(entry.get_den_mpz_t(), 2)) - 1);
  }
  std::vector<mpz_class> normal;
  for (const Rational& entry : form.normal) {
    normal.push_back(scaled(entry, shift).get_num());
  }
  form.offset = scaled(form.offset, shift);
  guess = std::ldexp(guess, static_cast<int>(-shift));
  return normal;
}

// Where a constraint's normal is not 0, the points that meet it with equality have no volume, so it
// may be taken as strict. A constant one decides alone, and there side 0 owns equality.
bool exactly_without_volume(const GraphRegion& region, const Ranges& ranges,
                            std::span<const Multiplier> multipliers) {
  const Domain& domain = region.domain();
  std::vector<std::vector<mpz_class>> normals;
  ExactHalfspaces halfspaces;
  double work_left = kMostExactWork;
  for (auto [constraint, guess] : multipliers) {
    std::optional<ExactAffine> form = exact_constraint(region, ranges, constraint, work_left);
    if (!form) {
      return false;
    }
    if (std::ranges::all_of(form->normal, [](const Rational& entry) { return entry == 0; })) {
      const Index cut = constraint - region.face_count();
      if (form->offset < 0 || (form->offset == 0 && cut >= 0 && region.cuts()[cut].side == 1)) {
        return true;
      }
      continue;
    }
    for (Index k = 0; domain.radius() > 0 && k < region.input_count(); ++k) {
      form->offset += form->normal[k] * domain.center()[k];
    }
    normals.push_back(whole_normal(*form, guess));
    halfspaces.offsets.push_back(form->offset);
    halfspaces.guesses.push_back(guess);
  }
  halfspaces.gram.assign(normals.size(), std::vector<Rational>(normals.size()));
  for (size_t i = 0; i < normals.size(); ++i) {
    for (size_t j = i; j < normals.size(); ++j) {
      for (size_t k = 0; k < normals[i].size(); ++k) {
        mpz_addmul(halfspaces.gram[i][j].get_num_mpz_t(), normals[i][k].get_mpz_t(),
                   normals[j][k].get_mpz_t());
      }
    }
  }
  return share_no_point(halfspaces, domain.radius());
}

}  // namespace

bool proves_empty(const GraphRegion& region, const Ranges& ranges,
                  std::span<const Multiplier> multipliers, BackSubstitution& substitution) {
  const Index constraints = region.face_count() + std::ssize(region.cuts());
  const auto valid = [&](const Multiplier& multiplier) {
    const Index number = multiplier.constraint;
    return (number < region.face_count() ? region.has_face(number) : number < constraints) &&
           multiplier.weight >= 1e-300 && multiplier.weight <= 1e300;
  };
  if (ranges.empty) {
    return true;
  }
  if (multipliers.empty() || std::ssize(multipliers) > constraints ||
      !std::ranges::all_of(multipliers, valid)) {
    return false;
  }
  const auto negative = region.domain().radius() > 0 ? negative_on_ball : negative_on_box;
  if (region.boxed() && !ranges.boxed) {
    return false;
  }
  return (region.boxed() ? negative : spanning_on_whole_space)(region, ranges, multipliers,
                                                               substitution) ||
         (multipliers.size() <= kMostExactHalfspaces &&
          exactly_without_volume(region, ranges, multipliers));
}

}  // namespace kinkbound::proof
