#pragma once

#include <vector>

#include "certify/ridge/witness/pair.hpp"

namespace kinkbound::witness {

/// The steepest pair so far, and a few steep points to search from.
class ElitePool {
 public:
  explicit ElitePool(const SearchProblem& problem);

  /// Improves `candidate` with about `work` operations, and notes it.
  void polish_and_note(Candidate& candidate, double work);
  void note(SteepPair pair);

  [[nodiscard]] const SteepPair& best() const { return best_; }
  /// Best first, and no two alike.
  [[nodiscard]] const std::vector<Candidate>& leaders() const { return leaders_; }

 private:
  void add_leader(const Candidate& candidate);

  const SearchProblem& problem_;
  SteepPair best_;
  std::vector<Candidate> leaders_;
};

}  // namespace kinkbound::witness
