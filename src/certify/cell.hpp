// Tests whether a region has an interior, and finds a point in it or multipliers against it.
//
// In a ball the test is the point of the cell nearest to the center. Elsewhere it is the shortest
// homogeneous point at distance 1 from every wall, which exists just when the cell has an interior.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "certify/projection.hpp"
#include "proof/region.hpp"

namespace kinkbound {

/// A length at which the kinks of a form on R^d lie: a power of two.
double kink_scale(const RidgeForm& form);

class Cell {
 public:
  /// `undecided` means that the test broke down or was stopped.
  enum class Verdict { inhabited, empty, undecided };

  Cell(const proof::Region& region, std::function<bool()> stop);

  /// Forgets all walls, and takes the region's.
  Verdict rebuild();
  /// After the region has entered a split, takes the new wall or box. `pop` goes back.
  Verdict push(const proof::Split& split);
  void pop();
  /// After an `empty` that could not be proved, or an `undecided`: goes on without the last wall.
  void ignore_last();
  /// Tests one side of a kink split, and leaves the cell as it is.
  Verdict probe(const proof::Split& split, int side);

  /// The side of a kink split that holds the cell's point, or the last inhabited probe's.
  [[nodiscard]] int side_of_point(const proof::Split& split) const;
  [[nodiscard]] int side_of_probe(const proof::Split& split) const;
  /// After `empty` or `farthest`.
  [[nodiscard]] const std::vector<proof::Multiplier>& multipliers() const { return multipliers_; }

  /// A point of the cell, well clear of its walls, over the free inputs.
  std::optional<Vector> inner_point();
  /// In a ball: the point of the cell that is farthest in a direction.
  std::optional<Vector> farthest(const Vector& direction);

  /// About how many numbers the levels of the present dive hold: each has its own factorisation.
  [[nodiscard]] Index entries_held() const {
    return static_cast<Index>(depth_ * levels_[depth_].projection.active().size()) * size_;
  }

 private:
  struct Wall {
    std::int32_t constraint;
    double offset;
    /// The length of the constraint in the cell's coordinates, before it was scaled to 1.
    double length;
  };
  struct Level {
    Projection projection;
    size_t walls = 0;
  };

  Wall to_wall(Index constraint, const double* g, double* normal) const;
  void add_wall(Index constraint, const double* g);
  void drop_walls(size_t kept);
  [[nodiscard]] std::pair<std::int32_t, double> most_violated_face(const double* point,
                                                                   double margin) const;
  [[nodiscard]] std::pair<std::int32_t, double> most_violated(const double* point,
                                                              double margin) const;
  Verdict solve(Projection& projection, double margin, bool within_ball);
  void record_multipliers(const Projection& projection, double factor);
  [[nodiscard]] int side_of(const Projection& projection, const proof::Split& split) const;
  [[nodiscard]] Vector to_input(const Projection& projection) const;
  [[nodiscard]] Projection& current() { return levels_[depth_].projection; }

  const proof::Region& region_;
  std::function<bool()> stop_;
  bool ball_;
  Index inputs_;
  Index size_;
  double margin_;
  /// x = center + scale * (the cell's coordinates).
  Vector center_;
  Vector scale_;
  /// Of each ridge's row with the center.
  Vector center_products_;
  std::vector<Wall> walls_;
  std::vector<double> normals_;
  std::vector<Level> levels_;
  size_t depth_ = 0;
  Projection trial_;
  std::vector<double> origin_;
  std::vector<double> constraint_;
  std::vector<double> face_normal_;
  std::vector<proof::Multiplier> multipliers_;
};

}  // namespace kinkbound
