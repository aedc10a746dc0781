// Tests F, F1 and F2. A network is a profile in k + 1 dimensions, placed in R^d by an orthonormal
// frame. Only the profile gets a net. The frame is blurred by Brownian motion on SO(d), at a chain
// of levels, and paid for by the Donsker-Varadhan inequality: that saves the net's logarithm.
#pragma once

#include <array>
#include <vector>

#include "paper/law/kink_entropy.hpp"

namespace kinkbound::law {

class FrameTest {
 public:
  enum class Kind { f, f1, f2 };
  static constexpr size_t kLevels = 200;

  /// Those that apply: none off the sphere, or if the frame would fill R^d.
  static std::vector<Kind> kinds_for(const ScalarLaw& law, double kinks);

  FrameTest(const FloorClaim& claim, double kinks, Kind kind);

  /// The inequality room > L C / sqrt(n (d - 2)) at the best mesh found, squared so that its
  /// exponent is n (d - 2) room^2 / (2 L^2), and its entropy and penalty add up to C^2 / 2.
  FloorProof operator()(double lipschitz) const;

  /// C, the cost of the whole chain of levels.
  [[nodiscard]] double chain_cost(double lipschitz, double mesh) const;

 private:
  [[nodiscard]] double deviation(double nats) const;
  [[nodiscard]] double room(double lipschitz, double mesh) const;

  FloorClaim claim_;
  Kind kind_;
  KinkEntropy profiles_;
  /// K_j less the profiles' entropy, for j from 1.
  std::array<double, kLevels> level_nats_{};
};

}  // namespace kinkbound::law
