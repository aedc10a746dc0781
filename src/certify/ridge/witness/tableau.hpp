// A vertex of the arrangement of kinks, kept as in the simplex method.
#pragma once

#include <vector>

#include "certify/ridge/witness/search_frame.hpp"

namespace kinkbound::witness {

/// The point lies on the unit sphere of the frame's coordinates: for a ball, the last coordinate
/// takes up the slack. It is held on some planes, so an edge of the arrangement is a circle.
/// Planes are numbered: the ridges' first kinks, the later kinks, then the domain's walls, whose
/// heights must stay positive.
class Tableau {
 public:
  /// Where the circle meets a plane, as tan(angle / 2).
  struct Crossing {
    double step;
    Index plane;
  };

  Tableau(const SearchProblem& problem, const SearchFrame& frame, const Vector& point);

  [[nodiscard]] Index planes() const { return plane_count_; }
  [[nodiscard]] Index slots() const { return size_; }
  [[nodiscard]] double height(Index plane) const { return heights_[plane]; }
  /// The plane that a slot holds, or -1. At least one slot is empty.
  [[nodiscard]] Index held(Index slot) const { return held_[slot]; }

  /// Takes the circle that leaves the plane of `slot`, upwards for positive steps, and keeps the
  /// others. False if there is none.
  bool open(Index slot, Random& random);
  /// Lists the crossings within `window`, in order, but for the one where the point is.
  void find_crossings(double window, std::vector<Crossing>& crossings);
  /// Goes along the open circle, and holds the plane that it meets there.
  void move_to(const Crossing& crossing);
  /// Clears the rounding that moves have piled up. False if the held planes have become dependent.
  bool refresh();

  /// The frame's position of a point next to the vertex, on these sides (+-1) of the held planes.
  [[nodiscard]] Vector position_inside(const Vector& sides) const;

 private:
  void add_planes(const SearchProblem& problem, const SearchFrame& frame);
  void eliminate(Index slot, Index plane);
  [[nodiscard]] Index empty_slot(Index from, Index except) const;
  [[nodiscard]] auto coordinates(Index slot) const { return rates_.row(slot).tail(size_); }

  bool ball_;
  Index size_;
  Index plane_count_ = 0;
  // Each row below has an entry for each plane, and then one for each coordinate.
  Matrix axes_;     ///< how heights change along each coordinate
  Vector offsets_;  ///< the heights at the origin
  Matrix rates_;    ///< along a direction for each slot, which moves off no other slot's plane
  Vector heights_;
  Vector radial_;   ///< from the centre of the open circle to the point
  Vector tangent_;  ///< and a quarter turn on
  std::vector<Index> held_;
  std::vector<unsigned char> is_near_;
  Index open_slot_ = 0;
  Index partner_slot_ = 0;
};

}  // namespace kinkbound::witness
