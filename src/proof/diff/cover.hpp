// Bounds on the norm of a network's chosen outputs over a whole bounded domain.
#pragma once

#include <queue>

#include "proof/value_bound.hpp"

namespace kinkbound::proof {

/// Boxes that cover the domain, each with a proved bound. Halving the worst lowers their largest.
class BoxCover {
 public:
  /// `bound` is that of `network`. It and `domain` must outlive this.
  BoxCover(const ValueBound& bound, const Network& network, const Domain& domain);

  [[nodiscard]] double upper() const { return open_.top().bound; }
  /// How many have been made so far.
  [[nodiscard]] Index boxes() const { return boxes_; }
  /// Halves the worst few boxes, and returns their centers.
  Matrix split_worst();

 private:
  struct Box {
    Vector lower;
    Vector upper;
    double bound;

    bool operator<(const Box& other) const { return bound < other.bound; }
  };

  [[nodiscard]] bool misses_domain(const Box& box) const;

  const ValueBound& bound_;
  const Domain& domain_;
  Vector influence_;
  /// Never empty, since the domain is not.
  std::priority_queue<Box> open_;
  Index boxes_ = 1;
};

/// The norm at one point of the domain, plus `lipschitz` times the farthest distance from there.
/// `cell` holds the domain.
double bound_from_center(const Network& network, const Question& question, const ValueCell& cell,
                         double lipschitz);

}  // namespace kinkbound::proof
