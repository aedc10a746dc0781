#pragma once

#include <vector>

#include "proof/ridge/factors.hpp"
#include "proof/tree/claim.hpp"

namespace kinkbound::proof {

/// What one tree is about.
struct Task {
  Goal goal;
  Factors factors;
  /// For the cone goal: the value that is taken off f, where each ridge's first piece is taken to
  /// pass through 0. Any level is valid.
  Vector level;
};

/// One task for the 2-norm, one for each output (inf-norm) or free input (1-norm), and for the
/// sphere's chord metric two, of which either will do.
std::vector<Task> tasks_for(const RidgeForm& form, const Question& question);

}  // namespace kinkbound::proof
