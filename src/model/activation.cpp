#include "kinkbound/activation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numbers>
#include <stdexcept>

#include "base/number.hpp"
#include "base/require.hpp"

namespace kinkbound {
namespace {

constexpr double kGeluCubic = 0.044715;
constexpr double kGeluScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

double logistic(double z) { return 1 / (1 + std::exp(-z)); }
double normal_cdf(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }
double gelu_gate(double z) { return logistic(2 * kGeluScale * z * (1 + kGeluCubic * z * z)); }

std::vector<std::string_view> split_at(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = text.find(separator); end != std::string_view::npos;
       end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

double activation_number(std::string_view text) {
  const double value = parse_number(text).value_or(NAN);
  require(std::isfinite(value), "'{}' in the activation is not a finite number", text);
  return value;
}

std::vector<double> activation_numbers(std::string_view text) {
  std::vector<double> values;
  if (!text.empty()) {
    std::ranges::transform(split_at(text, ','), std::back_inserter(values), activation_number);
  }
  return values;
}

std::string plain_spelling(std::string_view name) {
  std::string plain;
  for (const char letter : name) {
    if (letter != '_' && letter != '-') {
      plain += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
  }
  return plain;
}

const std::vector<std::pair<std::string_view, Activation>>& named_kinked_activations() {
  static const std::vector<std::pair<std::string_view, Activation>> table = {
      {"relu", Activation()},
      {"relu6", Activation::piecewise_linear({0, 6}, {0, 1, 0})},
      {"abs", Activation::piecewise_linear({0}, {-1, 1})},
      {"hardtanh", Activation::piecewise_linear({-1, 1}, {0, 1, 0}, -1)},
      {"hardsigmoid", Activation::piecewise_linear({-3, 3}, {0, 1.0 / 6, 0})},
      {"identity", Activation::piecewise_linear({}, {1})}};
  return table;
}

constexpr std::pair<std::string_view, Activation::Kind> kSmoothNames[] = {
    {"tanh", Activation::Kind::tanh},
    {"sigmoid", Activation::Kind::sigmoid},
    {"gelu", Activation::Kind::gelu},
    {"gelu_tanh", Activation::Kind::gelu_tanh},
    {"silu", Activation::Kind::silu},
    {"softplus", Activation::Kind::softplus},
    {"softsign", Activation::Kind::softsign},
    {"square", Activation::Kind::square},
    {"sqrt", Activation::Kind::sqrt},
    {"rsqrt", Activation::Kind::rsqrt},
    {"reciprocal", Activation::Kind::reciprocal},
    {"exp", Activation::Kind::exp},
    {"log", Activation::Kind::log},
    {"sin", Activation::Kind::sin},
    {"cos", Activation::Kind::cos}};

}  // namespace

Activation Activation::piecewise_linear(std::vector<double> breakpoints, std::vector<double> slopes,
                                        double value) {
  const auto finite = [](double number) { return std::isfinite(number); };
  require(slopes.size() == breakpoints.size() + 1,
          "an activation with {} breakpoints needs {} slopes, not {}", breakpoints.size(),
          breakpoints.size() + 1, slopes.size());
  require(std::ranges::all_of(breakpoints, finite) && std::ranges::all_of(slopes, finite) &&
              finite(value),
          "an activation has a NaN or infinite parameter");
  require(std::ranges::adjacent_find(breakpoints, std::greater_equal()) == breakpoints.end(),
          "the breakpoints of an activation must increase strictly");
  Activation activation;
  activation.breakpoints_ = std::move(breakpoints);
  activation.slopes_ = std::move(slopes);
  activation.parameter_ = value;
  return activation;
}

Activation Activation::leaky_relu(double negative_slope) {
  return piecewise_linear({0}, {negative_slope, 1});
}

Activation Activation::smooth(Kind kind, double parameter) {
  Activation activation;
  activation.kind_ = kind;
  activation.breakpoints_.clear();
  activation.slopes_.clear();
  activation.parameter_ = parameter;
  return activation;
}

Activation Activation::elu(double alpha) {
  require(std::abs(alpha) <= 1e6, "the alpha of ELU is {}, but must be at most 1e6 in size", alpha);
  return smooth(Kind::elu, alpha);
}

Activation Activation::named(std::string_view name) {
  const std::vector<std::string_view> parts = split_at(name, ':');
  const std::string head = plain_spelling(parts[0]);
  if (head == "pwl" && parts.size() == 4) {
    return piecewise_linear(activation_numbers(parts[1]), activation_numbers(parts[2]),
                            activation_number(parts[3]));
  }
  if (head == "leakyrelu" && parts.size() <= 2) {
    return leaky_relu(parts.size() == 2 ? activation_number(parts[1]) : 0.01);
  }
  if (head == "elu" && parts.size() <= 2) {
    return elu(parts.size() == 2 ? activation_number(parts[1]) : 1);
  }
  for (const auto& [known, activation] : named_kinked_activations()) {
    if (parts.size() == 1 && head == known) {
      return activation;
    }
  }
  for (const auto& [known, kind] : kSmoothNames) {
    if (parts.size() == 1 && head == plain_spelling(known)) {
      return smooth(kind, 0);
    }
  }
  refuse(
      "unknown activation '{}': use relu, leaky_relu[:SLOPE], relu6, abs, hardtanh, hardsigmoid, "
      "identity, tanh, sigmoid, gelu, gelu_tanh, silu, softplus, softsign, elu[:ALPHA], "
      "pwl:BREAKPOINTS:SLOPES:VALUE, square, sqrt, rsqrt, reciprocal, exp, log, sin or cos",
      name);
}

std::string Activation::name() const {
  if (kind_ == Kind::elu) {
    return parameter_ == 1 ? "elu" : fmt::format("elu:{}", parameter_);
  }
  for (const auto& [known, kind] : kSmoothNames) {
    if (kind == kind_) {
      return std::string(known);
    }
  }
  for (const auto& [known, activation] : named_kinked_activations()) {
    if (activation == *this) {
      return std::string(known);
    }
  }
  if (*this == leaky_relu(slopes_[0])) {
    return fmt::format("leaky_relu:{}", slopes_[0]);
  }
  return fmt::format("pwl:{}:{}:{}", fmt::join(breakpoints_, ","), fmt::join(slopes_, ","),
                     parameter_);
}

double Activation::operator()(double z) const {
  switch (kind_) {
    case Kind::tanh:
      return std::tanh(z);
    case Kind::sigmoid:
      return logistic(z);
    case Kind::gelu:
      return z * normal_cdf(z);
    case Kind::gelu_tanh:
      return z * gelu_gate(z);
    case Kind::silu:
      return z * logistic(z);
    case Kind::softplus:
      return std::max(z, 0.0) + std::log1p(std::exp(-std::abs(z)));
    case Kind::elu:
      return z > 0 ? z : parameter_ * std::expm1(z);
    case Kind::softsign:
      return std::isinf(z) ? std::copysign(1, z) : z / (1 + std::abs(z));
    case Kind::square:
      return z * z;
    case Kind::sqrt:
      return std::sqrt(z);
    case Kind::rsqrt:
      return 1 / std::sqrt(z);
    case Kind::reciprocal:
      return 1 / z;
    case Kind::exp:
      return std::exp(z);
    case Kind::log:
      return std::log(z);
    case Kind::sin:
      return std::sin(z);
    case Kind::cos:
      return std::cos(z);
    case Kind::piecewise_linear:
      break;
  }
  // One kink is the commonest case, and a branch on the side would be mispredicted.
  if (breakpoints_.size() == 1) {
    return parameter_ + slopes_[z > breakpoints_[0] ? 1 : 0] * (z - breakpoints_[0]);
  }
  double value = parameter_;
  double from = breakpoints_.empty() ? 0 : breakpoints_[0];
  size_t piece = 0;
  for (; piece < breakpoints_.size() && z > breakpoints_[piece]; ++piece) {
    value += slopes_[piece] * (breakpoints_[piece] - from);
    from = breakpoints_[piece];
  }
  return value + slopes_[piece] * (z - from);
}

double Activation::slope(double z) const {
  switch (kind_) {
    case Kind::tanh:
      return 4 * logistic(2 * z) * logistic(-2 * z);
    case Kind::sigmoid:
      return logistic(z) * logistic(-z);
    case Kind::gelu:
      return normal_cdf(z) + z * std::exp(-z * z / 2) * kGeluScale / 2;
    case Kind::gelu_tanh: {
      const double near = std::clamp(z, -30.0, 30.0);
      const double inner = 2 * kGeluScale * (1 + 3 * kGeluCubic * near * near);
      return gelu_gate(near) * (1 + near * inner * gelu_gate(-near));
    }
    case Kind::silu:
      return logistic(z) * (1 + z * logistic(-z));
    case Kind::softplus:
      return logistic(z);
    case Kind::elu:
      return z > 0 ? 1 : parameter_ * std::exp(z);
    case Kind::softsign:
      return 1 / (1 + std::abs(z)) / (1 + std::abs(z));
    case Kind::square:
      return 2 * z;
    case Kind::sqrt:
      return 0.5 / std::sqrt(z);
    case Kind::rsqrt:
      return -0.5 / std::sqrt(z) / z;
    case Kind::reciprocal:
      return -1 / z / z;
    case Kind::exp:
      return std::exp(z);
    case Kind::log:
      return 1 / z;
    case Kind::sin:
      return std::cos(z);
    case Kind::cos:
      return -std::sin(z);
    case Kind::piecewise_linear:
      break;
  }
  return slopes_[std::ranges::lower_bound(breakpoints_, z) - breakpoints_.begin()];
}

}  // namespace kinkbound
