// Settles the rows that linear bounds and attacks leave open, with the search that `range` uses.
// It either proves a radius or finds a point of another class.
#pragma once

#include "analysis/audit/rows.hpp"

namespace kinkbound::auditing {

class RowBranching {
 public:
  /// `rows` must outlive it.
  explicit RowBranching(ClassifiedRows& rows) : rows_(rows), turns_(rows.subject.data.size()) {}

  /// Takes each row at the least radius of the rising `grid` that is still open.
  void run(std::span<const double> grid, const Stage& stage);

 private:
  struct Turn {
    double radius = 0;
    /// Each searches about eight times as long as the one before.
    int level = 1;
  };

  [[nodiscard]] double difficulty(proof::RowRadius wanted) const;
  /// Returns false if no level can settle it.
  bool search_row(proof::RowRadius wanted, int level, const Stage& stage);

  ClassifiedRows& rows_;
  std::vector<Turn> turns_;
};

}  // namespace kinkbound::auditing
