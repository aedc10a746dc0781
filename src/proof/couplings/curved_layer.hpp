// A first layer of smooth units on a small region of many inputs, to second order.
//
// Ranges of slopes let every unit be at the end of its range at once, which no input can do. With
// slope = s + c <w, x - x0> + remainder, the middle term's tangent is c <w, x - x0> <w, dx>. That
// is linear in (x - x0) (x) dx, whose length is |x - x0| |dx|, and its rows have the Gram matrix of
// the squared <w_i, w_j>. So one tie and a factor of that matrix stand for it, and only the
// remainder is left to each unit.
#pragma once

#include "proof/couplings/rules.hpp"

namespace kinkbound::proof {

class CurvedLayer {
 public:
  /// `problem` must outlive it.
  explicit CurvedLayer(const GraphProblem& problem);

  /// The layer's node, or 0 if the graph has none that suits.
  [[nodiscard]] Index node() const { return node_; }
  /// Must come before `add_tangent`. The ball holds the region, on which `ranges` hold.
  void move_to(Ball region) { region_ = std::move(region); }
  [[nodiscard]] bool applies() const { return node_ > 0 && region_.radius < kUnproved; }
  /// Continues a tangent graph, and returns the node of the layer's tangent.
  Index add_tangent(TangentBuilder& builder, const Ranges& ranges);

 private:
  const GraphProblem& problem_;
  Index node_ = 0;
  Ball region_;
  /// Made on first use. It has as many columns as the tie has units.
  std::optional<LinearOperator> factor_;
};

}  // namespace kinkbound::proof
