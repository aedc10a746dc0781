#pragma once

#include <vector>

#include "certify/ridge/witness/pair.hpp"

namespace kinkbound::witness {

/// The steepest pair so far, and a few steep points to search from.
class Record {
 public:
  explicit Record(const Terrain& terrain);

  /// Improves `spot` with about `work` operations, and notes it.
  void polish_and_note(Spot& spot, double work);
  void note(SteepPair pair);

  [[nodiscard]] const SteepPair& best() const { return best_; }
  /// Best first, and no two alike.
  [[nodiscard]] const std::vector<Spot>& leaders() const { return leaders_; }

 private:
  void add_leader(const Spot& spot);

  const Terrain& terrain_;
  SteepPair best_;
  std::vector<Spot> leaders_;
};

}  // namespace kinkbound::witness
