// What the searches for radii know of a classifier's rows, from both sides.
#pragma once

#include "analysis/audit/subject.hpp"
#include "base/spread_order.hpp"
#include "proof/rows/radii.hpp"

namespace kinkbound::auditing {

/// The rows whose numbers leave this remainder.
struct RowShare {
  Index part = 0;
  Index parts = 1;
};

struct ClassifiedRows {
  const Subject& subject;
  const proof::Neighbourhood& neighbourhood;
  RowShare share;
  proof::ProvedRadii radii;
  /// For each row, the distance to the nearest point of another class that has been found.
  std::vector<double> distances{};
  struct Miss {
    double radius = 0;
    /// The greatest bound on a lead.
    double bound = 0;
  };
  /// For each row, the last radius of the grid at which tuned linear bounds have failed.
  std::vector<Miss> misses = std::vector<Miss>(subject.data.size());

  /// Whether the radius is neither proved nor broken.
  [[nodiscard]] bool is_open(Index row, double radius) const {
    return radii.radius(row) < radius && radius < distances[row];
  }

  /// The share's rows that are ahead, with the radius that next(row) gives, if that is not 0.
  template <typename Next>
  [[nodiscard]] std::vector<proof::RowRadius> wanted(const Next& next) const {
    // Rows are often sorted by class, so a stage that is cut short should not take the first ones.
    std::vector<proof::RowRadius> all;
    for (const Index row : spread_order(subject.data.size())) {
      const bool own = row % share.parts == share.part && radii.is_ahead(row);
      if (const double radius = own ? next(row) : 0; radius > 0) {
        all.push_back({row, radius});
      }
    }
    return all;
  }
};

}  // namespace kinkbound::auditing
