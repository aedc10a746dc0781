#pragma once

#include <optional>

#include "proof/graph/back_substitution.hpp"

namespace kinkbound::proof {

/// The root's ranges of one problem, for others that differ from it only after its last unit.
class KnownRanges {
 public:
  explicit KnownRanges(const GraphProblem& problem);

  [[nodiscard]] const Ranges& ranges() const { return ranges_; }
  /// None if `other` has another domain or other units, or if patches may serve it better.
  [[nodiscard]] std::optional<Ranges> ranges_for(const GraphProblem& other) const;

 private:
  GraphProblem problem_;
  Ranges ranges_;
};

}  // namespace kinkbound::proof
