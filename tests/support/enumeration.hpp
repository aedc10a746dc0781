// The true Lipschitz constant of a small piecewise-linear network on R^d, a ball or a box, by
// listing every cell that has an interior. Exact, and shares no code with the library.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "kinkbound/network.hpp"
#include "kinkbound/question.hpp"
#include "support/polyhedron.hpp"

namespace kinkbound::support {

/// One row for each chosen output, one column for each free input.
using Jacobian = std::vector<ExactRow>;

/// The sign of |J|_2 - bound, from elimination on bound^2 I - J J'.
inline int compare_spectral_norm(const Jacobian& jacobian, const Exact& bound) {
  const size_t size = jacobian.size();
  std::vector<ExactRow> slack(size, ExactRow(size));
  for (size_t i = 0; i < size; ++i) {
    for (size_t j = 0; j < size; ++j) {
      slack[i][j] = -inner(jacobian[i], jacobian[j]);
    }
    slack[i][i] += bound * bound;
  }
  int sign = -1;
  for (size_t i = 0; i < size; ++i) {
    if (slack[i][i] <= 0) {
      if (slack[i] != ExactRow(size)) {
        return 1;
      }
      sign = 0;
      continue;
    }
    for (size_t j = i + 1; j < size; ++j) {
      add_multiple(slack[j], -slack[j][i] / slack[i][i], slack[i]);
    }
  }
  return sign;
}

/// The sign of |J| - bound, for a bound that is not negative.
inline int compare_norm(const Jacobian& jacobian, Norm norm, const Exact& bound) {
  if (norm == Norm::l2) {
    return compare_spectral_norm(jacobian, bound);
  }
  ExactRow sums(norm == Norm::linf ? jacobian.size() : jacobian[0].size());
  for (size_t i = 0; i < jacobian.size(); ++i) {
    for (size_t k = 0; k < jacobian[i].size(); ++k) {
      sums[norm == Norm::linf ? i : k] += abs(jacobian[i][k]);
    }
  }
  return sgn(*std::max_element(sums.begin(), sums.end()) - bound);
}

inline int compare_largest_norm(const std::set<Jacobian>& jacobians, Norm norm, double bound) {
  int sign = -1;
  for (const Jacobian& jacobian : jacobians) {
    sign = std::max(sign, compare_norm(jacobian, norm, bound));
  }
  return sign;
}

/// A domain's interior over its free inputs, whose coordinates count from `origin`: the ball's
/// center, or the box's lowest corner.
struct DomainCell {
  DomainCell(const Domain& domain, Index inputs) : origin(Vector::Zero(inputs)) {
    const bool box = domain.kind() == Domain::Kind::box;
    const bool ball = domain.kind() == Domain::Kind::ball;
    if (box || ball) {
      origin = box ? domain.lower() : domain.center();
    }
    for (Index k = 0; k < inputs; ++k) {
      if (!box || domain.lower()[k] < domain.upper()[k]) {
        free.push_back(k);
      }
    }
    cell = OpenCell(free.size(), ball ? std::optional<Exact>(domain.radius()) : std::nullopt);
    for (size_t k = 0; box && k < free.size(); ++k) {
      ExactRow axis(free.size());
      axis[k] = 1;
      cell.cut({axis, 0});
      axis[k] = -1;
      cell.cut({axis, Exact(domain.upper()[free[k]]) - Exact(origin[free[k]])});
    }
  }

  Vector origin;
  std::vector<Index> free;
  OpenCell cell{0, std::nullopt};
};

class Enumeration {
 public:
  /// The vectors of the question's domain must be written out. Its norm is not used.
  Enumeration(const Network& network, const Question& question)
      : question_(question), domain_(question.domain, network.inputs()) {
    const OpenCell& whole = domain_.cell;
    Jacobian jacobian(chosen(network.output_weight, 0).size(), ExactRow(domain_.free.size()));
    for (size_t k = 0; k < domain_.free.size() && network.skip.size() > 0; ++k) {
      const ExactRow column = chosen(network.skip, domain_.free[k]);
      for (size_t i = 0; i < column.size(); ++i) {
        jacobian[i][k] = column[i];
      }
    }
    for (Index unit = 0; unit < network.width(); ++unit) {
      read_unit(network, unit, jacobian);
    }
    visit(planes_.begin(), whole, jacobian);
    for (const auto& [plane, jump] : planes_) {
      const bool splits =
          OpenCell(whole).cut(side(plane, 1)) && OpenCell(whole).cut(side(plane, -1));
      kinks_ += splits && jump != ExactRow(jump.size()) ? 1 : 0;
    }
  }

  /// The sign of L - bound.
  [[nodiscard]] int compare(Norm norm, double bound) const {
    return compare_largest_norm(jacobians_, norm, bound);
  }
  /// Hyperplanes through the domain's interior across which the Jacobian jumps.
  [[nodiscard]] Index kinks() const { return kinks_; }
  [[nodiscard]] Index cells() const { return cells_; }

 private:
  /// A normal whose first nonzero entry is 1, and an offset.
  using Plane = std::pair<ExactRow, Exact>;
  /// Crossing a plane along its normal adds jump * normal' to the Jacobian.
  using Jumps = std::map<Plane, ExactRow>;

  static HalfSpace side(const Plane& plane, int sign) {
    HalfSpace half{ExactRow(plane.first.size()), sign * plane.second};
    add_multiple(half.normal, sign, plane.first);
    return half;
  }

  static void add_outer(Jacobian& jacobian, const Exact& factor, const ExactRow& column,
                        const ExactRow& row) {
    for (size_t i = 0; i < column.size(); ++i) {
      add_multiple(jacobian[i], factor * column[i], row);
    }
  }

  [[nodiscard]] ExactRow chosen(const Matrix& matrix, Index column) const {
    if (question_.margin) {
      const auto [first, second] = *question_.margin;
      return {Exact(matrix(first, column)) - Exact(matrix(second, column))};
    }
    if (question_.output) {
      return {Exact(matrix(*question_.output, column))};
    }
    return {matrix.col(column).begin(), matrix.col(column).end()};
  }

  /// Records the unit's planes, and adds its Jacobian on their negative sides to `jacobian`.
  void read_unit(const Network& network, Index unit, Jacobian& jacobian) {
    ExactRow row;
    for (const Index k : domain_.free) {
      row.emplace_back(network.hidden_weight(unit, k));
    }
    const auto lead = std::find_if(row.begin(), row.end(), [](const Exact& v) { return v != 0; });
    if (lead == row.end()) {
      return;
    }
    Exact bias = network.hidden_bias[unit];
    for (Index k = 0; k < network.inputs(); ++k) {
      bias += Exact(network.hidden_weight(unit, k)) * Exact(domain_.origin[k]);
    }
    const ExactRow column = chosen(network.output_weight, unit);
    const std::vector<double>& slopes = network.activation(unit).slopes();
    add_outer(jacobian, *lead > 0 ? slopes.front() : slopes.back(), column, row);
    ExactRow normal(row.size());
    add_multiple(normal, 1 / *lead, row);
    for (size_t piece = 0; piece + 1 < slopes.size(); ++piece) {
      const Exact offset = (bias - network.activation(unit).breakpoints()[piece]) / *lead;
      ExactRow& jump = planes_.try_emplace({normal, offset}, column.size()).first->second;
      add_multiple(jump, (Exact(slopes[piece + 1]) - Exact(slopes[piece])) * abs(*lead), column);
    }
  }

  void visit(Jumps::const_iterator next, const OpenCell& cell, Jacobian jacobian) {
    if (next == planes_.end()) {
      ++cells_;
      jacobians_.insert(std::move(jacobian));
      return;
    }
    const auto& [plane, jump] = *next++;
    if (OpenCell below = cell; below.cut(side(plane, -1))) {
      visit(next, below, jacobian);
    }
    if (OpenCell above = cell; above.cut(side(plane, 1))) {
      add_outer(jacobian, 1, jump, plane.first);
      visit(next, above, jacobian);
    }
  }

  Question question_;
  DomainCell domain_;
  Jumps planes_;
  std::set<Jacobian> jacobians_;
  Index cells_ = 0;
  Index kinks_ = 0;
};

}  // namespace kinkbound::support
