// The floor for one output of a network with a given number of kinks.
#pragma once

#include <optional>

#include "law/good_events.hpp"

namespace kinkbound::law {

/// The constants that a search for a floor looks at.
struct FloorRange {
  double least = 1e-6;
  double most = 1e12;
};

/// The floor is infinite if no fit is possible, and 0 with no proof if nothing is ruled out.
struct ScalarFloor {
  double floor = 0;
  std::optional<FloorProof> proof;
};

enum class FitRate { a1, a2, a3, b1, b2 };

class KinkFloor {
 public:
  /// `weight` is this claim's share among those that are to hold together. Needs mse < variance.
  KinkFloor(const ScalarLaw& law, double kinks, double mse, double weight);

  /// H: the logarithm of the size of a net of this mesh among the networks with this constant.
  [[nodiscard]] double entropy(double lipschitz, double mesh) const;
  /// R: one function comes within `radius` of the labels with probability at most exp(-R).
  [[nodiscard]] double exponent(FitRate rate, double lipschitz, double radius) const;

  [[nodiscard]] ScalarFloor search(FloorRange range) const;

 private:
  [[nodiscard]] double pair_exponent(double lipschitz, double radius) const;
  [[nodiscard]] std::optional<FloorProof> rule_out(FitRate rate, double lipschitz) const;
  [[nodiscard]] std::optional<FloorProof> rule_out_any_fit() const;

  ScalarLaw law_;
  GoodEvents events_;
  double kinks_;
  double log_orderings_;
  double mse_;
  double penalty_;
};

/// Whether the inequality of `proof` holds, with room for rounding.
bool holds_with_margin(const FloorProof& proof);

}  // namespace kinkbound::law
