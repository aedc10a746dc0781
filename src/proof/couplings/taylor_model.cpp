#include "proof/couplings/taylor_model.hpp"

#include "model/rules/coupling.hpp"
#include "proof/arithmetic/rounding.hpp"
#include "proof/graph/taylor.hpp"

namespace kinkbound::proof {
namespace taylor {
namespace {

constexpr Index kLongestRow = (kMostTaylorInputs + 1) * (kMostTaylorInputs + 1);
/// More roundings than one operation here has in a row.
constexpr double kShare = chain_error(4 * kLongestRow);

/// A value and its gradient, each affine in t and with a remainder. A constant has no inputs.
struct Number {
  explicit Number(double constant, Index input_count = 0) : inputs(input_count) {
    row.setZero((inputs + 1) * (inputs + 1));
    row[0] = constant;
  }

  [[nodiscard]] double swing() const { return sum_above(row.data() + 1, inputs); }
  /// Part 0 is the gradient's constant, and part k its coefficient in t_k.
  [[nodiscard]] const double* gradient(Index part) const {
    return row.data() + (inputs + 1) + part * inputs;
  }

  Index inputs;
  Eigen::Matrix<double, -1, 1, Eigen::DontAlign, kLongestRow, 1> row;
  double errors[2] = {0, 0};
};

Number with_inputs(const Number& a, Index inputs) {
  if (a.inputs == inputs) {
    return a;
  }
  Number wider(a.row[0], inputs);
  std::ranges::copy(a.errors, wider.errors);
  return wider;
}

Number operator+(const Number& left, const Number& right) {
  const Index inputs = larger(left.inputs, right.inputs);
  Number sum = with_inputs(left, inputs);
  sum.row.head(right.row.size()) += right.row;
  sum.errors[0] += right.errors[0] + kShare * sum_above(sum.row.data(), inputs + 1);
  sum.errors[1] += right.errors[1] + kShare * sum_above(sum.gradient(0), (inputs + 1) * inputs);
  for (double& error : sum.errors) {
    error = error * (1 + kShare) + kUnderflow;
  }
  return sum;
}

Number operator-(const Number& left, Number right) {
  right.row = -right.row;
  return left + right;
}

/// Adds x times the gradient of y. The product of their linear parts goes into the remainder.
void add_gradient_term(Number& product, const Number& x, const Number& y) {
  const Index inputs = x.inputs;
  const double* constant = y.gradient(0);
  double linear_length = 0;
  for (Index part = 0; part <= inputs; ++part) {
    linear_length += part > 0 ? norm_above(y.gradient(part), inputs) : 0;
    for (Index i = 0; i < inputs; ++i) {
      product.row[inputs + 1 + part * inputs + i] +=
          x.row[0] * y.gradient(part)[i] + (part > 0 ? x.row[part] * constant[i] : 0);
    }
  }
  const double length = norm_above(constant, inputs) + linear_length;
  const double size = std::abs(x.row[0]) + x.swing() + x.errors[0];
  product.errors[1] +=
      x.swing() * linear_length + (x.errors[0] + kShare * size) * length + size * y.errors[1];
}

Number operator*(const Number& left, const Number& right) {
  const Index inputs = larger(left.inputs, right.inputs);
  const Number x = with_inputs(left, inputs);
  const Number y = with_inputs(right, inputs);
  Number product(x.row[0] * y.row[0], inputs);
  for (Index k = 1; k <= inputs; ++k) {
    product.row[k] = x.row[0] * y.row[k] + y.row[0] * x.row[k];
  }
  const double x_size = std::abs(x.row[0]) + x.swing();
  const double y_size = std::abs(y.row[0]) + y.swing();
  product.errors[0] = x.swing() * y.swing() + x.errors[0] * (y_size + y.errors[0]) +
                      y.errors[0] * x_size + kShare * x_size * y_size;
  add_gradient_term(product, x, y);
  add_gradient_term(product, y, x);
  for (double& error : product.errors) {
    error = error * (1 + kShare) + kUnderflow;
  }
  return product;
}

Number passed(const Activation& activation, Number a) {
  pass_taylor_unit(activation, a.inputs, a.row.data(), a.errors, kShare);
  return a;
}

template <Activation::Kind kKind>
Number passed(const char* name, const Number& a) {
  static const Activation activation = Activation::named(name);
  return passed(activation, a);
}

using Kind = Activation::Kind;
Number square(const Number& a) { return passed<Kind::square>("square", a); }
Number sqrt(const Number& a) { return passed<Kind::sqrt>("sqrt", a); }
Number exp(const Number& a) { return passed<Kind::exp>("exp", a); }
Number log(const Number& a) { return passed<Kind::log>("log", a); }
Number tanh(const Number& a) { return passed<Kind::tanh>("tanh", a); }
Number sigmoid(const Number& a) { return passed<Kind::sigmoid>("sigmoid", a); }
Number operator/(const Number& a, const Number& b) {
  return a * passed<Kind::reciprocal>("reciprocal", b);
}
Number at_least(const Number& a, double least) {
  return passed(Activation::piecewise_linear({least}, {0, 1}, least), a);
}
double rough(const Number& a) { return a.row[0]; }

}  // namespace
}  // namespace taylor

void pass_coupled_models(const Coupling& coupling, Index inputs, double share, Matrix& rows,
                         Matrix& errors) {
  std::vector<taylor::Number> numbers(rows.rows(), taylor::Number(0, inputs));
  const Index width = numbers[0].row.size();
  for (Index j = 0; j < rows.rows(); ++j) {
    numbers[j].row = rows.row(j).head(width);
    numbers[j].errors[0] = errors(j, 0);
    numbers[j].errors[1] = errors(j, 1);
  }
  numbers = formulas::values<taylor::Number>(coupling, numbers);
  for (Index j = 0; j < rows.rows(); ++j) {
    const taylor::Number value = taylor::with_inputs(numbers[j], inputs);
    rows.row(j).head(width) = value.row;
    errors(j, 0) = value.errors[0] * (1 + share);
    errors(j, 1) = value.errors[1] * (1 + share);
  }
}

}  // namespace kinkbound::proof
