// Tests whether a region has an interior, and finds a point in it or multipliers against it.
//
// In a ball the test is the point of the cell nearest to the center. Elsewhere it is the shortest
// homogeneous point at distance 1 from every wall, which exists just when the cell has an interior.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "certify/projection.hpp"
#include "proof/tree/input_region.hpp"

namespace kinkbound {

class Cell {
 public:
  /// `undecided` means that the test broke down or was stopped.
  enum class Verdict { inhabited, empty, undecided };

  /// On R^d, `scale` is a length at which the walls lie.
  Cell(const proof::InputRegion& region, double scale, std::function<bool()> stop);

  /// Forgets all walls.
  void clear();
  /// The wall <g, (x, w)> > 0, which multipliers will call by this number.
  void add_wall(Index constraint, const double* g);
  /// Tests the region's box with the walls added since `clear`.
  Verdict solve_afresh();
  /// Go one level down, with the region's new box or with one more wall. `pop` goes back.
  Verdict push_box();
  Verdict push_wall(Index constraint, const double* g);
  void pop();
  /// After an `empty` that could not be proved, or an `undecided`: goes on without the last wall.
  void ignore_last();
  /// Tests the cell with one more wall, and leaves it as it is.
  Verdict probe_wall(Index constraint, const double* g);

  /// The point that the last test found, or the last inhabited probe, over the free inputs.
  [[nodiscard]] Vector point() const { return to_input(levels_[depth_].projection); }
  [[nodiscard]] Vector probe_point() const { return to_input(trial_); }
  /// Whether that point's cell has next to no room, unless it is in a ball.
  [[nodiscard]] bool is_thin() const { return is_far(levels_[depth_].projection); }
  [[nodiscard]] bool probe_is_thin() const { return is_far(trial_); }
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

 protected:
  /// x = center + scale * (the cell's coordinates) / (their weight).
  [[nodiscard]] const Vector& center() const { return center_; }
  [[nodiscard]] const Vector& scale() const { return scale_; }
  [[nodiscard]] const double* coordinates() const { return levels_[depth_].projection.point(); }
  [[nodiscard]] const double* probe_coordinates() const { return trial_.point(); }
  [[nodiscard]] double weight(const double* point) const { return ball_ ? 1 : point[inputs_]; }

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
  void drop_walls(size_t kept);
  [[nodiscard]] std::pair<std::int32_t, double> most_violated_face(const double* point,
                                                                   double margin) const;
  [[nodiscard]] std::pair<std::int32_t, double> most_violated(const double* point,
                                                              double margin) const;
  Verdict solve(Projection& projection, double margin, bool within_ball);
  void record_multipliers(const Projection& projection, double factor);
  [[nodiscard]] bool is_far(const Projection& projection) const;
  [[nodiscard]] Vector to_input(const Projection& projection) const;
  [[nodiscard]] Projection& current() { return levels_[depth_].projection; }

  const proof::InputRegion& region_;
  std::function<bool()> stop_;
  bool ball_;
  Index inputs_;
  Index size_;
  double margin_;
  Vector center_;
  Vector scale_;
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
