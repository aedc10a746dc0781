// The network in float32, in coordinates that suit gradient steps.
#pragma once

#include "base/blas.hpp"
#include "certify/ridge/witness/search_problem.hpp"

namespace kinkbound::witness {

/// A position has one coordinate for each input and a last, homogeneous one, h. Coordinates have a
/// mean square of about 1, and so have the heights `planes() * position` over the ridges' first
/// kinks. On a bounded domain h is 1; on R^d only the direction of a position counts, and h > 0.
class SearchFrame {
 public:
  /// A kink after the first of its ridge, at the height offset * h.
  struct LaterKink {
    Index ridge;
    float offset;
    float half_jump;
  };

  /// Good coordinates need a Gram matrix, which is made only if `work` multiplications suffice.
  SearchFrame(const SearchProblem& problem, double work);

  /// If so, the rows are independent on R^d and any choice of slopes has a cell. There are then no
  /// planes and no later kinks, and a ridge jumps from its least slope to its greatest.
  [[nodiscard]] bool free() const { return free_; }
  /// For a free frame: a point at which each ridge has its greatest slope if `sides` is positive,
  /// and else its least.
  [[nodiscard]] Vector realise(const FloatVector& sides) const;

  [[nodiscard]] Vector point_at(const Vector& position) const;
  [[nodiscard]] Vector position_of(const Vector& point) const;

  /// Ridges x inputs, of length 1.
  [[nodiscard]] View<const float> normals() const {
    return View<const float>(normals_).col_range(0, problem_.form.input_count());
  }
  /// Ridges x (inputs + 1).
  [[nodiscard]] const FloatMatrix& planes() const {
    return planes_.size() > 0 ? planes_ : normals_;
  }

  /// If so, `sparse_normals` and `sparse_planes` stand in for the two above. Never on a walkable
  /// problem.
  [[nodiscard]] bool sparse() const { return sparse_planes.rows() > 0; }

  SparseRows<float> sparse_normals;
  SparseRows<float> sparse_planes;
  FloatMatrix outputs;  ///< ridges x outputs, scaled to go with the normals
  FloatMatrix skip;
  FloatVector middle_slopes;  ///< halfway between the slopes at the two ends
  FloatVector half_jumps;     ///< at the first kinks
  std::vector<LaterKink> later_kinks;

 private:
  bool factor_rows(double work);
  void describe_free_ridges();
  void place_normals();
  Vector place_planes();
  Vector place_sparse_planes();
  void whiten(Vector& height_scales);
  void describe_kinks(const Vector& height_scales);
  [[nodiscard]] double first_threshold(Index ridge) const;

  const SearchProblem& problem_;
  bool free_ = false;
  FloatMatrix normals_;  ///< with a last column that makes them the planes, if `planes_` is empty
  FloatMatrix planes_;
  Vector units_;   ///< the length of a unit of each coordinate, before whitening
  Matrix factor_;  ///< Cholesky factor: of the rows' Gram matrix if free, else of the whitening
  std::vector<Span> extremes_;  ///< if free: where each ridge has its least and greatest slope
};

}  // namespace kinkbound::witness
