#include "lower/formulas/formula.hpp"

#include <algorithm>
#include <iterator>

#include "base/require.hpp"

namespace kinkbound::io {
namespace {

constexpr Index kMaxDegree = 3;
constexpr size_t kMaxCuts = 64;
constexpr size_t kMaxCoefficientBits = 16'384;

Form plain_form(Polynomial plain) { return {std::move(plain), {}, kNoGate, {}}; }

Form without_idle_gate(Form form) {
  if (form.gate == kExp && form.argument.degree() < 0) {
    return plain_form(form.plain + form.factor);
  }
  return form.factor.degree() < 0 ? plain_form(std::move(form.plain)) : form;
}

Form form_sum(const Form& left, const Form& right) {
  const Form& gate = left.gate == kNoGate ? right : left;
  if (right.gate != kNoGate && (right.gate != gate.gate || right.argument != gate.argument)) {
    refuse_unknown_function();
  }
  return without_idle_gate(
      {left.plain + right.plain, left.factor + right.factor, gate.gate, gate.argument});
}

Form form_product(const Form& left, const Form& right) {
  if (left.gate != kNoGate && right.gate != kNoGate) {
    refuse_unknown_function();
  }
  const Form& gate = left.gate == kNoGate ? right : left;
  const Polynomial& other = (left.gate == kNoGate ? left : right).plain;
  return without_idle_gate({gate.plain * other, gate.factor * other, gate.gate, gate.argument});
}

// A point of cell `cell` among `cuts`.
Rational point_in(const std::vector<Rational>& cuts, size_t cell) {
  if (cuts.empty()) {
    return 0;
  }
  if (cell % 2 == 1) {
    return cuts[cell / 2];
  }
  if (cell == 0) {
    return cuts.front() - 1;
  }
  if (cell == 2 * cuts.size()) {
    return cuts.back() + 1;
  }
  return (cuts[cell / 2 - 1] + cuts[cell / 2]) / 2;
}

const Form& form_near(const Formula& formula, const Rational& z) {
  const auto cut = std::lower_bound(formula.cuts.begin(), formula.cuts.end(), z);
  const bool on_cut = cut != formula.cuts.end() && *cut == z;
  return formula.cells[2 * (cut - formula.cuts.begin()) + (on_cut ? 1 : 0)];
}

// form_at(z) is the form of the cell that holds z. Cuts at which nothing changes are dropped.
template <typename FormAt>
Formula tabulated(std::vector<Rational> cuts, const Polynomial& frame, const FormAt& form_at) {
  std::sort(cuts.begin(), cuts.end());
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
  Formula result{{}, {form_at(point_in(cuts, 0))}, frame};
  for (size_t k = 0; k < cuts.size(); ++k) {
    Form point = form_at(cuts[k]).at(cuts[k]);
    Form next = form_at(point_in(cuts, 2 * k + 2));
    if (next != result.cells.back() || point != next.at(cuts[k])) {
      result.cuts.push_back(cuts[k]);
      result.cells.push_back(std::move(point));
      result.cells.push_back(std::move(next));
    }
  }
  require(result.cuts.size() <= kMaxCuts, "the activation is over the limit of {} breakpoints",
          kMaxCuts);
  return result;
}

Formula cell_by_cell(const Formula& left, const Formula& right,
                     Form (*join)(const Form&, const Form&)) {
  std::vector<Rational> cuts = left.cuts;
  cuts.insert(cuts.end(), right.cuts.begin(), right.cuts.end());
  return tabulated(
      std::move(cuts), (left.frame.degree() == 1 ? left : right).frame,
      [&](const Rational& z) { return join(form_near(left, z), form_near(right, z)); });
}

// softplus(u) = u + softplus(-u)
Form rising_softplus(const Polynomial& u) {
  const bool falls = u[1] < 0;
  return {falls ? u : Polynomial(), Polynomial::line(1), kSpeltSoftplus, u.times(falls ? -1 : 1)};
}

[[noreturn]] void refuse_second_activation() {
  refuse("it acts on a smooth function or a product, and the two make no activation");
}

}  // namespace

void refuse_unknown_function() {
  refuse("the function that it makes is not affine, and is none of the activations that are read");
}

Polynomial::Polynomial(std::vector<Rational> coefficients)
    : coefficients_(std::move(coefficients)) {
  while (!coefficients_.empty() && coefficients_.back() == 0) {
    coefficients_.pop_back();
  }
  if (degree() > kMaxDegree) {
    refuse_unknown_function();
  }
  for (const Rational& number : coefficients_) {
    require(mpz_sizeinbase(number.get_num_mpz_t(), 2) + mpz_sizeinbase(number.get_den_mpz_t(), 2) <=
                kMaxCoefficientBits,
            "a constant of the activation is over the limit of {} bits", kMaxCoefficientBits);
  }
}

Polynomial Polynomial::line(const Rational& at_zero, const Rational& slope) {
  return Polynomial(std::vector{at_zero, slope});
}

Rational Polynomial::operator[](Index power) const {
  return power <= degree() ? coefficients_[power] : Rational(0);
}

Rational Polynomial::at(const Rational& z) const {
  Rational value = 0;
  for (Index power = degree(); power >= 0; --power) {
    value = value * z + coefficients_[power];
  }
  return value;
}

Rational Polynomial::root() const { return -coefficients_[0] / coefficients_[1]; }

Polynomial Polynomial::times(const Rational& factor) const { return *this * line(factor); }

Polynomial Polynomial::operator+(const Polynomial& other) const {
  std::vector<Rational> sum(std::max(degree(), other.degree()) + 1);
  for (Index power = 0; power < std::ssize(sum); ++power) {
    sum[power] = (*this)[power] + other[power];
  }
  return Polynomial(std::move(sum));
}

Polynomial Polynomial::operator*(const Polynomial& other) const {
  std::vector<Rational> product(std::max<Index>(degree() + other.degree() + 1, 0));
  for (Index i = 0; i <= degree(); ++i) {
    for (Index j = 0; j <= other.degree(); ++j) {
      product[i + j] += coefficients_[i] * other.coefficients_[j];
    }
  }
  return Polynomial(std::move(product));
}

Form Form::at(const Rational& z) const {
  return without_idle_gate({Polynomial::line(plain.at(z)), Polynomial::line(factor.at(z)), gate,
                            Polynomial::line(argument.at(z))});
}

Formula Formula::constant(const Rational& value) {
  return {{}, {plain_form(Polynomial::line(value))}, {}};
}

Formula Formula::identity() { return {{}, {plain_form(Polynomial::line(0, 1))}, {}}; }

bool Formula::is_piecewise_linear() const { return std::ranges::all_of(cells, &Form::is_linear); }

Formula operator+(const Formula& left, const Formula& right) {
  return cell_by_cell(left, right, form_sum);
}

Formula operator-(const Formula& left, const Formula& right) {
  return left + Formula::constant(-1) * right;
}

Formula operator*(const Formula& left, const Formula& right) {
  return cell_by_cell(left, right, form_product);
}

Formula gated(Gate gate, const Formula& argument) {
  return tabulated(argument.cuts, argument.frame, [&](const Rational& z) {
    const Form& inner = form_near(argument, z);
    if (inner.gate != kNoGate) {
      refuse_second_activation();
    }
    return without_idle_gate({{}, Polynomial::line(1), gate, inner.plain});
  });
}

Formula logarithm_of(const Formula& formula) {
  const Polynomial one = Polynomial::line(1);
  return tabulated(formula.cuts, formula.frame, [&](const Rational& z) {
    // On a cut, the form has lost its slope. That of a neighbour with the same value serves.
    const auto cut = std::ranges::find(formula.cuts, z);
    const size_t after = 2 * (cut - formula.cuts.begin()) + 2;
    const bool joins =
        cut != formula.cuts.end() && formula.cells[after].at(z) == formula.cells[after - 1];
    const Form& form = joins ? formula.cells[after] : form_near(formula, z);
    const bool bare = form.plain.degree() < 0;
    if (form.factor != one || form.argument.degree() != 1) {
      refuse_unknown_function();
    }
    if (form.gate == kExp && bare) {
      return plain_form(form.argument);
    }
    if (form.gate == kSigmoid && bare) {
      return form_product(plain_form(one.times(-1)), rising_softplus(form.argument.times(-1)));
    }
    if (form.gate != kExp || form.plain != one) {
      refuse_unknown_function();
    }
    return rising_softplus(form.argument);
  });
}

Formula operator/(const Formula& dividend, const Formula& divisor) {
  const Form& below = divisor.cells[0];
  if (dividend.is_polynomial() && dividend.cells[0].plain.degree() == 0 && divisor.cuts.empty() &&
      below.gate == kExp && below.factor.degree() == 0 && below.plain == below.factor) {
    const Polynomial gain = dividend.cells[0].plain.times(1 / below.factor[0]);
    return {{}, {{{}, gain, kSigmoid, below.argument.times(-1)}}, divisor.frame};
  }
  if (!dividend.is_polynomial() || dividend.cells[0].plain.degree() != 1 ||
      !divisor.is_piecewise_linear() ||
      divisor.cuts != std::vector{dividend.cells[0].plain.root()}) {
    refuse_unknown_function();
  }
  const Polynomial& least = divisor.cells[1].plain;
  const Polynomial rise = divisor.cells[2].plain + least.times(-1);
  if (least[0] * rise[1] <= 0 || rise.root() != divisor.cuts[0] ||
      divisor.cells[0].plain != least + rise.times(-1)) {
    refuse_unknown_function();
  }
  const Polynomial gain = Polynomial::line(dividend.cells[0].plain[1] / rise[1]);
  return {{}, {{{}, gain, "softsign", rise.times(1 / least[0])}}, divisor.frame};
}

Formula by_sign(const Formula& formula, int negative, int zero, int positive) {
  if (!formula.is_piecewise_linear()) {
    refuse_second_activation();
  }
  std::vector<Rational> cuts = formula.cuts;
  for (const Form& cell : formula.cells) {
    if (cell.plain.degree() == 1) {
      cuts.push_back(cell.plain.root());
    }
  }
  return tabulated(std::move(cuts), formula.frame, [&](const Rational& z) {
    const int sign = sgn(form_near(formula, z).plain.at(z));
    const int unless_zero = sign < 0 ? negative : positive;
    return plain_form(Polynomial::line(sign == 0 ? zero : unless_zero));
  });
}

Formula chosen(const Formula& condition, const Formula& if_one, const Formula& if_zero) {
  return condition * if_one + (Formula::constant(1) - condition) * if_zero;
}

Formula greater_of(const Formula& left, const Formula& right) {
  return chosen(by_sign(left - right, 0, 1, 1), left, right);
}

Formula lesser_of(const Formula& left, const Formula& right) {
  return chosen(by_sign(left - right, 1, 1, 0), left, right);
}

}  // namespace kinkbound::io
