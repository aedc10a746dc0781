// The smooth activations, in floating point. A new one needs its name in Activation::Kind, a row in
// curves.cpp, and a rule in proof/activations/rules.cpp. The compiler asks for both.
#pragma once

#include <cstdint>
#include <string>

#include "kinkbound/activation.hpp"

namespace kinkbound {

struct SmoothCurve {
  enum class Symmetry : std::uint8_t {
    none,
    /// It rises between two limits, and s(z) + s(-z) is constant.
    sigmoidal,
    /// s(z) - s(-z) = z.
    gated,
  };

  const char* name;
  /// Each takes z and the activation's parameter.
  double (*value)(double, double);
  double (*slope)(double, double);
  Symmetry symmetry = Symmetry::none;
};

/// Null for piecewise-linear activations, and past the last kind.
const SmoothCurve* curve_of(Activation::Kind kind);

inline bool has_symmetry(const Activation& activation, SmoothCurve::Symmetry symmetry) {
  const SmoothCurve* curve = curve_of(activation.kind());
  return curve != nullptr && curve->symmetry == symmetry;
}

/// For people: all that Activation::named takes.
std::string activation_names();

}  // namespace kinkbound
