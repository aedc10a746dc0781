// Polyhedra in a few dimensions, in exact rationals. Shares no code with the library.
#pragma once

#include <gmpxx.h>

#include <optional>
#include <utility>
#include <vector>

namespace kinkbound::support {

using Exact = mpq_class;
using ExactRow = std::vector<Exact>;

inline Exact inner(const ExactRow& a, const ExactRow& b) {
  Exact sum;
  for (size_t k = 0; k < a.size(); ++k) {
    sum += a[k] * b[k];
  }
  return sum;
}

inline void add_multiple(ExactRow& target, const Exact& factor, const ExactRow& row) {
  for (size_t k = 0; k < target.size(); ++k) {
    target[k] += factor * row[k];
  }
}

/// The points where <normal, x> + offset >= 0.
struct HalfSpace {
  ExactRow normal;
  Exact offset;

  [[nodiscard]] Exact at(const ExactRow& x) const { return inner(normal, x) + offset; }
};

/// An intersection of half-spaces, with its point of least norm kept up to date.
class Polyhedron {
 public:
  explicit Polyhedron(size_t dimension) : nearest_(dimension) {}

  /// False if nothing is left, and the polyhedron may then not be used further.
  ///
  /// If the nearest point is cut off, the new one lies on the cutting plane. Finding it there is
  /// the same problem in one dimension fewer.
  bool cut(const HalfSpace& side) {
    if (side.at(nearest_) < 0 && !move_onto(side)) {
      return false;
    }
    sides_.push_back(side);
    return true;
  }

  [[nodiscard]] Exact squared_distance() const { return inner(nearest_, nearest_); }

 private:
  bool move_onto(const HalfSpace& plane) {
    const Exact square = inner(plane.normal, plane.normal);
    if (square == 0) {
      return false;
    }
    ExactRow foot(nearest_.size());
    add_multiple(foot, -plane.offset / square, plane.normal);
    Polyhedron within(nearest_.size());
    for (size_t later = sides_.size(); later > 0; --later) {
      const auto& side = sides_[later - 1];
      HalfSpace projected{side.normal, side.at(foot)};
      add_multiple(projected.normal, -inner(side.normal, plane.normal) / square, plane.normal);
      if (!within.cut(projected)) {
        return false;
      }
    }
    nearest_ = foot;
    add_multiple(nearest_, 1, within.nearest_);
    return true;
  }

  std::vector<HalfSpace> sides_;
  ExactRow nearest_;
};

/// The points x with <a, x> > 0 for some rows a of integers.
///
/// One of them is kept, as b0 + e b1 + e^2 b2 + ... for a basis b and every small enough e > 0. If
/// a cut removes it, something is left exactly if the cutting plane meets the cone. That is the
/// same problem with one coordinate eliminated.
class OpenCone {
 public:
  using Row = std::vector<mpz_class>;

  explicit OpenCone(size_t dimension) : basis_(dimension, Row(dimension)) {
    for (size_t k = 0; k < dimension; ++k) {
      basis_[k][k] = 1;
    }
  }

  /// False if nothing is left.
  bool cut(Row side) {
    mpz_class value;
    for (size_t k = 0; k < basis_.size() && value == 0; ++k) {
      set_product(value, side, basis_[k]);
    }
    if (value == 0 || (value < 0 && !step_across(side))) {
      return false;
    }
    sides_.push_back(std::move(side));
    return true;
  }

 private:
  static void set_product(mpz_class& sum, const Row& a, const Row& b) {
    sum = 0;
    for (size_t k = 0; k < a.size(); ++k) {
      mpz_addmul(sum.get_mpz_t(), a[k].get_mpz_t(), b[k].get_mpz_t());
    }
  }

  bool step_across(const Row& plane) {
    const size_t size = plane.size();
    size_t pivot = 0;
    while (plane[pivot] == 0) {
      ++pivot;
    }
    const int sign = sgn(plane[pivot]);
    OpenCone within(size - 1);
    for (size_t later = sides_.size(); later > 0; --later) {
      const auto& side = sides_[later - 1];
      Row restricted(size - 1);
      for (size_t k = 0; k + 1 < size; ++k) {
        const size_t from = k < pivot ? k : k + 1;
        restricted[k] = (side[from] * plane[pivot] - side[pivot] * plane[from]) * sign;
      }
      if (!within.cut(std::move(restricted))) {
        return false;
      }
    }
    basis_ = std::move(within.basis_);
    mpz_class height;
    for (Row& vector : basis_) {
      vector.emplace(vector.begin() + static_cast<std::ptrdiff_t>(pivot));
      set_product(height, plane, vector);
      for (mpz_class& entry : vector) {
        entry *= abs(plane[pivot]);
      }
      vector[pivot] = -sign * height;
    }
    basis_.emplace_back(size)[pivot] = sign;
    return true;
  }

  std::vector<Row> sides_;
  std::vector<Row> basis_;
};

/// An intersection of open half-spaces, perhaps within an open ball around 0.
///
/// Some x has all <a, x> + b > 0 exactly if some (x, t) has t > 0 and all <a, x> + b t > 0. Such an
/// open set meets an open ball exactly if its closure does.
class OpenCell {
 public:
  OpenCell(size_t dimension, const std::optional<Exact>& radius)
      : cone_(dimension + 1), closure_(dimension), radius_(radius) {
    cut({ExactRow(dimension), 1});
  }

  /// False if nothing is left.
  bool cut(const HalfSpace& side) {
    if (!cone_.cut(lifted(side))) {
      return false;
    }
    return !radius_ || (closure_.cut(side) && closure_.squared_distance() < *radius_ * *radius_);
  }

 private:
  static OpenCone::Row lifted(const HalfSpace& side) {
    mpz_class common = side.offset.get_den();
    for (const Exact& entry : side.normal) {
      common = lcm(common, entry.get_den());
    }
    OpenCone::Row row;
    row.reserve(side.normal.size() + 1);
    row.emplace_back(common / side.offset.get_den() * side.offset.get_num());
    for (const Exact& entry : side.normal) {
      row.emplace_back(common / entry.get_den() * entry.get_num());
    }
    return row;
  }

  OpenCone cone_;
  Polyhedron closure_;
  std::optional<Exact> radius_;
};

}  // namespace kinkbound::support
