#include "certify/ridge/cell.hpp"

#include <cmath>

#include "certify/splitting.hpp"

namespace kinkbound {

double kink_scale(const RidgeForm& form) {
  std::vector<double> distances;
  for (Index j = 0; j < form.size(); ++j) {
    const Ridge& ridge = form.ridges[j];
    const double length = form.rows.row(j).norm();
    if (ridge.smooth) {
      distances.push_back((1 + std::abs(ridge.bias.near)) / ridge.gain / length);
    }
    for (const Rounded& threshold : ridge.thresholds) {
      if (threshold.near != 0) {
        distances.push_back(std::abs(threshold.near) / length);
      }
    }
  }
  return median_scale(std::move(distances));
}

RidgeCell::RidgeCell(const proof::Region& region, std::function<bool()> stop)
    : Cell(region, region.domain().kind() == Domain::Kind::all ? kink_scale(region.form()) : 1,
           std::move(stop)),
      ridges_(region),
      center_products_(region.form().size()),
      wall_(region.input_count() + 1) {
  for (Index j = 0; j < region.form().size(); ++j) {
    center_products_[j] = region.form().rows.row(j).dot(center());
  }
}

Cell::Verdict RidgeCell::rebuild() {
  clear();
  for (Index number = ridges_.face_count(); number < ridges_.constraint_count(); ++number) {
    ridges_.constraint(number, wall_.data());
    add_wall(number, wall_.data());
  }
  return solve_afresh();
}

Cell::Verdict RidgeCell::push(const proof::Split& split) {
  if (split.kind == proof::Split::Kind::coordinate || split.kind == proof::Split::Kind::chart) {
    return push_box();
  }
  ridges_.constraint(ridges_.constraint_count() - 1, wall_.data());
  return push_wall(ridges_.constraint_count() - 1, wall_.data());
}

Cell::Verdict RidgeCell::probe(const proof::Split& split, int side) {
  const RidgeForm& form = ridges_.form();
  const double sign = side == 0 ? -1 : 1;
  for (Index k = 0; k < form.input_count(); ++k) {
    wall_[k] = sign * form.rows(split.index, k);
  }
  wall_.back() = -sign * form.ridges[split.index].thresholds[split.kink].near;
  return probe_wall(ridges_.constraint_count(), wall_.data());
}

int RidgeCell::side_of(const double* point, const proof::Split& split) const {
  const RidgeForm& form = ridges_.form();
  const double threshold = form.ridges[split.index].thresholds[split.kink].near;
  double value = (center_products_[split.index] - threshold) * weight(point);
  if (form.sparse_rows) {
    for (const auto& [k, entry] : form.sparse_rows->row(split.index)) {
      value += entry * scale()[k] * point[k];
    }
  } else {
    for (Index k = 0; k < form.input_count(); ++k) {
      value += form.rows(split.index, k) * scale()[k] * point[k];
    }
  }
  return value > 0 ? 1 : 0;
}

int RidgeCell::side_of_point(const proof::Split& split) const {
  return side_of(coordinates(), split);
}

int RidgeCell::side_of_probe(const proof::Split& split) const {
  return side_of(probe_coordinates(), split);
}

}  // namespace kinkbound
