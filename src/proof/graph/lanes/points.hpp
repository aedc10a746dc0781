// The smooth activations at points of size up to 2^31, in float32.
//
// Errors are a priori, in units of u = 2^-24, with or without fused multiply-adds. They are beside
// 2^-50, which pays for tails that are cut off and for underflow.
#pragma once

#include "proof/graph/lanes/plan.hpp"
#include "proof/graph/lanes/vector.hpp"

namespace kinkbound::proof::lanes {
namespace {

struct Point {
  Floats value;
  Floats slope;
  Floats value_error;
  Floats slope_error;
};

/// e^-t for t >= 0, within 8 u relatively. It is constant from t = 60 on.
///
/// e^-t = 2^-k e^r with |r| < 0.35. The first part of ln 2 has 9 bits, so r is within 0.4 u. The
/// series is cut after r^7, which costs 0.2 u. Horner's rule costs 2 u (1 + |r|) e^|r|, or 5.5 u
/// e^r.
inline Floats decay_of(Floats t) {
  t = lower_of(t, all(60));
  const Flags k = __builtin_convertvector(t * 1.44269504F + 0.5F, Flags);
  const Floats whole = __builtin_convertvector(k, Floats);
  const Floats r = (whole * 0.693359375F - t) - whole * 2.12194440e-4F;
  Floats sum = all(1.0F / 5040);
#pragma GCC unroll 7
  for (const float factorial : {720.0F, 120.0F, 24.0F, 6.0F, 2.0F, 1.0F, 1.0F}) {
    sum = sum * r + 1 / factorial;
  }
  return sum * __builtin_bit_cast(Floats, (127 - k) << 23);
}

/// The value is within 11 u relatively, and within 6 u. The slope is within 14 u relatively.
inline Point sigmoid_at(Floats z) {
  const Floats e = decay_of(size_of(z));
  const Floats high = 1 / (1 + e);
  const Floats low = e * high;
  const Floats slope = low * high;
  return {z < 0 ? low : high, slope, all(8), 16 * slope};
}

/// 2 sigmoid(2 z) - 1.
inline Point tanh_at(Floats z) {
  const Point half = sigmoid_at(2 * z);
  return {2 * half.value - 1, 4 * half.slope, all(16), 4 * half.slope_error};
}

/// z sigmoid(w), where `growth` is z w'. For SiLU, the second term of the slope is under 0.23.
inline Point gate_at(Floats z, Floats w, Floats growth, float slope_error) {
  const Point gate = sigmoid_at(w);
  const Floats value = z * gate.value;
  return {value, gate.value + growth * gate.slope, 32 * (size_of(value) + 1), all(slope_error)};
}

/// w and z w' are each within 7 u. That moves the gate by under 2 u, and the slope's second term,
/// which is under 0.67, by under 15 u. Its own rounding is under 11 u.
inline Point gelu_tanh_at(Floats z) {
  const Floats near = upper_of(lower_of(z, all(9)), all(-9));
  const Floats linear = 1.59576912F * near;
  const Floats cubic = 0.044715F * near * near;
  return gate_at(z, linear * (1 + cubic), linear * (1 + 3 * cubic), 48);
}

/// Phi(-a) = 1/2 - phi(a) (a + a^3 / 3 + a^5 / (3 * 5) + ...). Term n is within (5 n + 2) u, and
/// the mean of n, weighted by the terms, is under a^2 / 2. The density is within (10 + a^2 / 2) u.
/// Beyond 5.75 the value and the slope are within 3 u of their limits.
inline Point gelu_at(Floats z) {
  const Floats a = lower_of(size_of(z), all(5.75F));
  const Floats square = a * a;
  Floats sum = all(1);
#pragma GCC unroll 48
  for (int n = 48; n > 0; --n) {
    sum = 1 + square * (1.0F / static_cast<float>(2 * n + 1)) * sum;
  }
  const Floats pull = 0.398942280F * decay_of(square / 2) * a;
  const Floats tail = 0.5F - pull * sum;
  const Floats value = upper_of(z, Floats{}) - a * tail;
  const Floats error = 20 + 2 * square;
  return {value, z > 0 ? 1 - (tail - pull) : tail - pull, a * error + 2 * size_of(value), error};
}

/// log(1 + e^-a) = 2 atanh(t) for t = e^-a / (2 + e^-a), which is at most 1/3 and within 10 u.
inline Point softplus_at(Floats z) {
  const Floats e = decay_of(size_of(z));
  const Floats t = e / (2 + e);
  Floats sum{};
#pragma GCC unroll 7
  for (int power = 13; power > 0; power -= 2) {
    sum = sum * (t * t) + 2.0F / static_cast<float>(power);
  }
  const Floats value = upper_of(z, Floats{}) + t * sum;
  const Floats slope = (z < 0 ? e : all(1)) / (1 + e);
  return {value, slope, 24 * value, 12 * slope};
}

inline Point elu_at(Floats z, float alpha) {
  const Floats e = decay_of(size_of(z));
  return {z > 0 ? z : alpha * (e - 1), z > 0 ? all(1) : alpha * e, 12 * size_of(all(alpha)),
          z > 0 ? Floats{} : 12 * size_of(alpha * e)};
}

inline Point softsign_at(Floats z) {
  const Floats share = 1 / (1 + size_of(z));
  return {z * share, share * share, all(4), 6 * share * share};
}

template <Shape kShape>
[[gnu::always_inline]] inline Point point_at(Floats z, float parameter) {
  switch (kShape) {
    case Shape::tanh:
      return tanh_at(z);
    case Shape::gelu:
      return gelu_at(z);
    case Shape::gelu_tanh:
      return gelu_tanh_at(z);
    case Shape::silu:
      return gate_at(z, z, z, 16);
    case Shape::softplus:
      return softplus_at(z);
    case Shape::elu:
      return elu_at(z, parameter);
    case Shape::softsign:
      return softsign_at(z);
    default:
      return sigmoid_at(z);
  }
}

struct Strays {
  Floats over, under;
};

/// At least the negative and the positive part of the third derivative, apart from any corner.
template <Shape kShape>
[[gnu::always_inline]] inline Strays third_derivative(Floats bottom, Floats top, float parameter,
                                                      float u) {
  const Floats zero{};
  if (kShape == Shape::tanh || kShape == Shape::sigmoid) {
    // s (c - 6 s) in the slope s. It is concave, and 0 at 0.
    constexpr float kConstant = kShape == Shape::tanh ? 4 : 1;
    const Floats peak = lower_of(upper_of(all(kConstant / 12), bottom), top);
    const Floats rounding = 32 * u * top;
    return {upper_of(top * (6 * top - kConstant), zero) + rounding,
            upper_of(peak * (kConstant - 6 * peak), zero) + rounding};
  }
  if (kShape == Shape::softsign) {
    return {zero, 6 * top * top};
  }
  if (kShape == Shape::elu) {
    return {upper_of(-bottom, zero), upper_of(top, zero)};
  }
  // Softplus has s (1 - s) (1 - 2 s).
  const Floats most = kShape == Shape::softplus
                          ? lower_of(lower_of(top, 1 - bottom), all(parameter))
                          : all(parameter);
  return {most, most};
}

/// Whether the slope has a corner at 0.
constexpr bool has_corner(Shape shape) { return shape == Shape::softsign || shape == Shape::elu; }

/// Calls body<shape>(). False for an activation that has no formulas here, and so gets no lanes.
template <typename Body>
[[gnu::always_inline]] inline bool with_shape(Shape shape, const Body& body) {
  const auto among = [&]<Shape... kShapes>() {
    return ((shape == kShapes && (body.template operator()<kShapes>(), true)) || ...);
  };
  using enum Activation::Kind;
  return among.template operator()<tanh, sigmoid, gelu, gelu_tanh, silu, softplus, elu, softsign>();
}

}  // namespace
}  // namespace kinkbound::proof::lanes
