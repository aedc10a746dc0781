// What a coupled node's values are between: value = M u + offset + e, where e lies in one ball for
// each run of `group` entries. M is `direct` + `spread` * `collect`, exactly.
#pragma once

#include <optional>

#include "model/linear_operator.hpp"
#include "proof/arithmetic/interval.hpp"

namespace kinkbound::proof {

class Plane {
 public:
  /// All rows of M are 0 at first, and no offset is bounded.
  Plane(Index size, Index group);

  /// Row `entry` of M: `direct`, plus `spread` times the row that its run collects. Columns must
  /// rise.
  struct Row {
    std::vector<SparseRows<double>::Entry> direct;
    double spread = 0;
    /// The upper plane has this row more, and the lower one this row less.
    std::vector<SparseRows<double>::Entry> tilt{};
  };
  /// How far off, as a share, the numbers may be that rows are made from.
  [[nodiscard]] double tolerance() const {
    return 0x1p-40 + 0x1p-48 * static_cast<double>(offsets_.size());
  }
  /// Sets the weights by which a run collects its own entries.
  void collect(Index run, const Vector& weights);
  /// States that value = `at_center` + M (u - center) + `remainder` + e on the region. That may be
  /// so only for an M whose parts differ from these by 4 times the tolerance, as a share of their
  /// size.
  void set_row(Index entry, Row row, Interval at_center, Interval remainder);
  void set_level_row(Index entry, Interval values);
  void set_ball(Index run, double radius) { radii_[run] = radius; }
  /// Makes it ready for use. `ranges` and `center` are those of u, and `longest_chain` is the
  /// problem's.
  void finish(std::span<const Interval> ranges, const Vector& center, Index longest_chain);

  /// Whether M is 0, and all offsets are finite.
  [[nodiscard]] bool is_level() const { return level_; }
  /// Turns coefficients of the values into those of u, one combination a column. Adds what is left
  /// of an upper bound to `offsets`, and the sizes of its terms to `sizes`.
  void substitute(View<double> coefficients, double* offsets, double* sizes) const;

 private:
  Index group_;
  std::vector<Row> rows_;
  Vector collected_;
  std::vector<Interval> offsets_;
  Vector radii_;
  bool level_ = true;
  std::optional<LinearOperator> direct_;
  std::optional<LinearOperator> tilt_;
  std::optional<LinearOperator> spread_;
  std::optional<LinearOperator> collect_;
};

}  // namespace kinkbound::proof
