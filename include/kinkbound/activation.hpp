#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kinkbound {

/// The function that a hidden unit applies: continuous piecewise linear, or a known smooth one.
class Activation {
 public:
  enum class Kind {
    piecewise_linear,
    tanh,
    sigmoid,
    gelu,
    gelu_tanh,
    silu,
    softplus,
    elu,
    softsign,
    // The elementary functions.
    square,
    sqrt,
    rsqrt,
    reciprocal,
    exp,
    log,
    sin,
    cos
  };

  /// ReLU.
  Activation() = default;

  /// `slopes` has one entry more than `breakpoints`, which increase strictly. `value` is the
  /// function's value at the first breakpoint, or at 0 if there is none.
  static Activation piecewise_linear(std::vector<double> breakpoints, std::vector<double> slopes,
                                     double value = 0);
  static Activation leaky_relu(double negative_slope);
  static Activation elu(double alpha = 1);

  /// One of relu, leaky_relu[:SLOPE], relu6, abs, hardtanh, hardsigmoid, identity, tanh, sigmoid,
  /// gelu, gelu_tanh, silu, softplus, softsign, elu[:ALPHA], or pwl:BREAKPOINTS:SLOPES:VALUE with
  /// commas in the two lists; or an elementary function: square, sqrt, rsqrt, reciprocal, exp, log,
  /// sin or cos. Case, hyphens and underscores do not matter.
  static Activation named(std::string_view name);
  /// The text from which `named` makes this same activation.
  [[nodiscard]] std::string name() const;

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool is_piecewise_linear() const { return kind_ == Kind::piecewise_linear; }
  /// Such a function may have no value or no finite slope somewhere, or turn without end.
  [[nodiscard]] bool is_elementary() const { return kind_ >= Kind::square; }
  /// Empty for smooth activations.
  [[nodiscard]] const std::vector<double>& breakpoints() const { return breakpoints_; }
  [[nodiscard]] const std::vector<double>& slopes() const { return slopes_; }
  /// The `value` of a piecewise-linear activation, or the `alpha` of ELU.
  [[nodiscard]] double parameter() const { return parameter_; }

  [[nodiscard]] double operator()(double z) const;
  /// The derivative; at a breakpoint, the one from the left.
  [[nodiscard]] double slope(double z) const;

  bool operator==(const Activation&) const = default;

 private:
  static Activation smooth(Kind kind, double parameter);

  Kind kind_ = Kind::piecewise_linear;
  std::vector<double> breakpoints_{0.0};
  std::vector<double> slopes_{0.0, 1.0};
  double parameter_ = 0;
};

}  // namespace kinkbound
