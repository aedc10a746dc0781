// Exact algebra on functions of one variable, in which any spelling of an activation has one form.
#pragma once

#include <string_view>
#include <vector>

#include "model/exact.hpp"

namespace kinkbound::io {

/// Of degree 3 at most.
class Polynomial {
 public:
  Polynomial() = default;
  /// From the constant up.
  explicit Polynomial(std::vector<Rational> coefficients);
  static Polynomial line(const Rational& at_zero, const Rational& slope = 0);

  /// -1 for zero.
  [[nodiscard]] Index degree() const { return std::ssize(coefficients_) - 1; }
  [[nodiscard]] Rational operator[](Index power) const;
  [[nodiscard]] Rational at(const Rational& z) const;
  /// Degree 1 only.
  [[nodiscard]] Rational root() const;
  [[nodiscard]] Polynomial times(const Rational& factor) const;

  Polynomial operator+(const Polynomial& other) const;
  Polynomial operator*(const Polynomial& other) const;
  bool operator==(const Polynomial& other) const { return coefficients_ == other.coefficients_; }

 private:
  std::vector<Rational> coefficients_;
};

/// A smooth function: one of those below, or any other by the name that Activation has for it.
using Gate = std::string_view;
inline constexpr Gate kNoGate;
inline constexpr Gate kErf = "erf";
inline constexpr Gate kExp = "exp";
inline constexpr Gate kTanh = "tanh";
inline constexpr Gate kSigmoid = "sigmoid";
inline constexpr Gate kSoftplus = "softplus";
/// Softplus that is spelt with a logarithm. Its argument rises, so that its pieces can join.
inline constexpr Gate kSpeltSoftplus = "log(1 + exp)";

/// plain(z) + factor(z) * gate(argument(z)). With no gate, the last two are zero.
struct Form {
  Polynomial plain;
  Polynomial factor;
  Gate gate = kNoGate;
  Polynomial argument;

  [[nodiscard]] bool is_linear() const { return gate == kNoGate && plain.degree() <= 1; }
  /// The same with each polynomial replaced by its value.
  [[nodiscard]] Form at(const Rational& z) const;
  bool operator==(const Form&) const = default;
};

/// A function in pieces. It may jump, as a comparison does.
struct Formula {
  std::vector<Rational> cuts;
  /// The open intervals and the cuts between them, in turn: cell 2k + 1 is cut k.
  std::vector<Form> cells;
  /// The line that the first nonlinear step acted on, or zero: the natural input of the unit.
  Polynomial frame;

  static Formula constant(const Rational& value);
  static Formula identity();

  [[nodiscard]] bool is_polynomial() const { return cuts.empty() && cells[0].gate == kNoGate; }
  [[nodiscard]] bool is_piecewise_linear() const;
};

// These throw InputError where the result has no such form.
Formula operator+(const Formula& left, const Formula& right);
Formula operator-(const Formula& left, const Formula& right);
Formula operator*(const Formula& left, const Formula& right);
Formula gated(Gate gate, const Formula& argument);
/// Only of a sigmoid, of an exponential, and of one plus an exponential.
Formula logarithm_of(const Formula& formula);
/// Only a line over one plus its size, and a number over one plus an exponential.
Formula operator/(const Formula& dividend, const Formula& divisor);
/// One of three numbers, by the sign of `formula`.
Formula by_sign(const Formula& formula, int negative, int zero, int positive);
/// `condition` is 0 or 1 everywhere.
Formula chosen(const Formula& condition, const Formula& if_one, const Formula& if_zero);
Formula greater_of(const Formula& left, const Formula& right);
Formula lesser_of(const Formula& left, const Formula& right);

[[noreturn]] void refuse_unknown_function();

}  // namespace kinkbound::io
