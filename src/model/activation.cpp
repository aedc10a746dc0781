#include "kinkbound/activation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/number.hpp"
#include "base/require.hpp"
#include "model/curves.hpp"

namespace kinkbound {
namespace {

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

std::vector<Activation::Kind> smooth_kinds() {
  std::vector<Activation::Kind> kinds;
  while (curve_of(static_cast<Activation::Kind>(kinds.size() + 1)) != nullptr) {
    kinds.push_back(static_cast<Activation::Kind>(kinds.size() + 1));
  }
  return kinds;
}

}  // namespace

std::string activation_names() {
  std::string names;
  for (const auto& [name, activation] : named_kinked_activations()) {
    names += fmt::format("{}, ", name);
  }
  names += "leaky_relu[:SLOPE], ";
  for (const Activation::Kind kind : smooth_kinds()) {
    names += fmt::format("{}{}, ", curve_of(kind)->name,
                         kind == Activation::Kind::elu ? "[:ALPHA]" : "");
  }
  return names + "or pwl:BREAKPOINTS:SLOPES:VALUE";
}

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
  for (const Kind kind : smooth_kinds()) {
    if (parts.size() == 1 && head == plain_spelling(curve_of(kind)->name)) {
      return smooth(kind, 0);
    }
  }
  refuse("unknown activation '{}': use {}", name, activation_names());
}

std::string Activation::name() const {
  if (kind_ == Kind::elu && parameter_ != 1) {
    return fmt::format("elu:{}", parameter_);
  }
  if (!is_piecewise_linear()) {
    return curve_of(kind_)->name;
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
  if (!is_piecewise_linear()) {
    return curve_of(kind_)->value(z, parameter_);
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
  if (!is_piecewise_linear()) {
    return curve_of(kind_)->slope(z, parameter_);
  }
  return slopes_[std::ranges::lower_bound(breakpoints_, z) - breakpoints_.begin()];
}

}  // namespace kinkbound
