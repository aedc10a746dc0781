// The size of a network's chosen outputs at one point, proved.
#pragma once

#include <optional>
#include <vector>

#include "kinkbound/question.hpp"
#include "proof/activations/smooth.hpp"
#include "proof/witness/enclose.hpp"

namespace kinkbound::proof {

/// The point of the domain that `x` stands for, by the rule of `witness_slope`, or none.
std::optional<ExactPoint> domain_point(const Vector& x, const Domain& domain);

std::vector<Enclosure> enclose_chosen(const Network& network, const Question& checked,
                                      const ExactPoint& x, int bits = 128);

struct PointValue {
  /// Proved, though `size.low` may have underflowed to 0.
  bool nonzero = false;
  /// Contains the norm of the chosen outputs.
  Interval size{};
  std::vector<Enclosure> outputs;
};

PointValue point_value(const Network& network, const Question& checked, const ExactPoint& x);

}  // namespace kinkbound::proof
