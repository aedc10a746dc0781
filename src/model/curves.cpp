#include "model/curves.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace kinkbound {
namespace {

constexpr double kGeluCubic = 0.044715;
constexpr double kGeluScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

double logistic(double z) { return 1 / (1 + std::exp(-z)); }
double normal_cdf(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }
double gelu_gate(double z) { return logistic(2 * kGeluScale * z * (1 + kGeluCubic * z * z)); }

double gelu_tanh_slope(double z) {
  const double near = std::clamp(z, -30.0, 30.0);
  const double inner = 2 * kGeluScale * (1 + 3 * kGeluCubic * near * near);
  return gelu_gate(near) * (1 + near * inner * gelu_gate(-near));
}

template <typename Formula>
double formula_at(double z, [[maybe_unused]] double parameter) {
  if constexpr (std::is_invocable_v<Formula, double>) {
    return Formula()(z);
  } else {
    return Formula()(z, parameter);
  }
}

template <typename Value, typename Slope>
const SmoothCurve* row(const char* name, Value /*value*/, Slope /*slope*/,
                       SmoothCurve::Symmetry symmetry = SmoothCurve::Symmetry::none) {
  static const SmoothCurve curve{name, formula_at<Value>, formula_at<Slope>, symmetry};
  return &curve;
}

}  // namespace

const SmoothCurve* curve_of(Activation::Kind kind) {
  using Kind = Activation::Kind;
  using enum SmoothCurve::Symmetry;
  switch (kind) {
    case Kind::piecewise_linear:
      break;
    case Kind::tanh:
      return row(
          "tanh", [](double z) { return std::tanh(z); },
          [](double z) { return 4 * logistic(2 * z) * logistic(-2 * z); }, sigmoidal);
    case Kind::sigmoid:
      return row(
          "sigmoid", [](double z) { return logistic(z); },
          [](double z) { return logistic(z) * logistic(-z); }, sigmoidal);
    case Kind::gelu:
      return row(
          "gelu", [](double z) { return z * normal_cdf(z); },
          [](double z) { return normal_cdf(z) + z * std::exp(-z * z / 2) * kGeluScale / 2; },
          gated);
    case Kind::gelu_tanh:
      return row(
          "gelu_tanh", [](double z) { return z * gelu_gate(z); },
          [](double z) { return gelu_tanh_slope(z); }, gated);
    case Kind::silu:
      return row(
          "silu", [](double z) { return z * logistic(z); },
          [](double z) { return logistic(z) * (1 + z * logistic(-z)); }, gated);
    case Kind::softplus:
      return row(
          "softplus",
          [](double z) { return std::max(z, 0.0) + std::log1p(std::exp(-std::abs(z))); },
          [](double z) { return logistic(z); }, gated);
    case Kind::elu:
      return row(
          "elu", [](double z, double alpha) { return z > 0 ? z : alpha * std::expm1(z); },
          [](double z, double alpha) { return z > 0 ? 1 : alpha * std::exp(z); });
    case Kind::softsign:
      return row(
          "softsign",
          [](double z) { return std::isinf(z) ? std::copysign(1, z) : z / (1 + std::abs(z)); },
          [](double z) { return 1 / (1 + std::abs(z)) / (1 + std::abs(z)); }, sigmoidal);
    case Kind::square:
      return row(
          "square", [](double z) { return z * z; }, [](double z) { return 2 * z; });
    case Kind::sqrt:
      return row(
          "sqrt", [](double z) { return std::sqrt(z); },
          [](double z) { return 0.5 / std::sqrt(z); });
    case Kind::rsqrt:
      return row(
          "rsqrt", [](double z) { return 1 / std::sqrt(z); },
          [](double z) { return -0.5 / std::sqrt(z) / z; });
    case Kind::reciprocal:
      return row(
          "reciprocal", [](double z) { return 1 / z; }, [](double z) { return -1 / z / z; });
    case Kind::exp:
      return row(
          "exp", [](double z) { return std::exp(z); }, [](double z) { return std::exp(z); });
    case Kind::log:
      return row(
          "log", [](double z) { return std::log(z); }, [](double z) { return 1 / z; });
    case Kind::sin:
      return row(
          "sin", [](double z) { return std::sin(z); }, [](double z) { return std::cos(z); });
    case Kind::cos:
      return row(
          "cos", [](double z) { return std::cos(z); }, [](double z) { return -std::sin(z); });
  }
  return nullptr;
}

}  // namespace kinkbound
