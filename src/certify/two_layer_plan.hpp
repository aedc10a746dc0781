// A two-layer network has a method of its own, and is a graph too. This chooses between them.
#pragma once

#include "kinkbound/network.hpp"
#include "kinkbound/question.hpp"

namespace kinkbound {

enum class TwoLayerPlan {
  ridges,
  /// The question is not plain, or its trees are too many to bound one by one.
  graph,
  /// Smooth units and few inputs, where only second-order bounds close a gap that is not easy.
  ridges_then_graph,
  /// One ellipsoid bounds all the trees while they wait for their own relaxations.
  graph_root_then_ridges,
};

/// Those that a domain, whose vectors are written out, does not fix.
Index free_inputs(const Domain& domain, Index inputs);

/// `checked` must have come from `checked_question`.
TwoLayerPlan plan_for(const Network& network, const Question& checked, bool quick);

}  // namespace kinkbound
