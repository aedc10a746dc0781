#include "certify/ridge/witness/search_problem.hpp"

#include <algorithm>
#include <cmath>

#include "base/parallel.hpp"
#include "certify/vectors.hpp"

namespace kinkbound::witness {
namespace {

constexpr int kStairs = 9;
// Every smooth activation is nearly straight beyond this.
constexpr double kCurvedRange = 3.5;

bool has_corner(const Ridge& ridge) {
  return ridge.smooth && ridge.smooth->kind() == Activation::Kind::elu &&
         ridge.smooth->parameter() != 1;
}

double median_distance(const std::vector<Kink>& kinks, const Vector& row_lengths) {
  std::vector<double> distances;
  for (const Kink& kink : kinks) {
    if (std::abs(kink.threshold) > 1e-100) {
      distances.push_back(std::abs(kink.threshold) / row_lengths[kink.ridge]);
    }
  }
  if (distances.empty()) {
    return 1;
  }
  const auto middle = distances.begin() + std::ssize(distances) / 2;
  std::nth_element(distances.begin(), middle, distances.end());
  return *middle;
}

}  // namespace

SearchProblem::SearchProblem(const RidgeForm& ridge_form, Norm chosen_norm, Metric chosen_metric)
    : form(ridge_form),
      norm(chosen_norm),
      metric(chosen_metric),
      region(form.domain, form.input_count()),
      first_slopes(form.size()),
      row_lengths(form.size()),
      dual_row_lengths(form.size()),
      output_lengths(form.size()),
      first_kink_{0} {
  const auto measure = [&](Index begin, Index end) {
    for (Index j = begin; j < end; ++j) {
      row_lengths[j] = form.rows.row(j).norm();
      dual_row_lengths[j] =
          norm == Norm::l2 ? row_lengths[j] : length(form.rows.row(j), dual(norm));
      output_lengths[j] = length(form.outputs.row(j), norm);
    }
  };
  parallel_ranges(form.size(), static_cast<double>(form.rows.size() + form.outputs.size()),
                  std::cref(measure));
  for (Index j = 0; j < form.size(); ++j) {
    if (is_smooth(j)) {
      any_smooth = true;
      add_staircase(j);
    } else {
      add_kinks(j);
    }
    first_kink_.push_back(std::ssize(kinks));
  }
  scale = median_distance(kinks, row_lengths);
}

void SearchProblem::add_kinks(Index ridge) {
  const Ridge& profile = form.ridges[ridge];
  first_slopes[ridge] = profile.slopes[0];
  for (std::size_t k = 0; k < profile.thresholds.size(); ++k) {
    kinks.push_back({ridge, profile.thresholds[k].near, profile.slopes[k + 1] - profile.slopes[k]});
  }
}

void SearchProblem::add_staircase(Index ridge) {
  const Ridge& profile = form.ridges[ridge];
  const double zero = -profile.bias.near / profile.gain;
  double low = zero - kCurvedRange / std::abs(profile.gain);
  double high = zero + kCurvedRange / std::abs(profile.gain);
  if (region.bounded()) {
    const Vector row = form.rows.row(ridge);
    const double middle = row.dot(region.center());
    const double half = row.dot(region.towards(row));
    low = std::clamp(low, middle - half, middle + half);
    high = std::clamp(high, middle - half, middle + half);
  }
  const double width = (high - low) / kStairs;
  if (!(width > 0 && std::abs(low) + std::abs(high) < 1e100)) {
    first_slopes[ridge] = slope(ridge, form.rows.row(ridge).dot(region.center()));
    return;
  }
  const std::size_t first = kinks.size();
  for (int stair = 1; stair < kStairs; ++stair) {
    kinks.push_back({ridge, low + stair * width, 0, false});
  }
  if (has_corner(profile) && low < zero && zero < high) {
    const long stair = std::clamp<long>(std::lround((zero - low) / width), 1, kStairs - 1);
    kinks[first + stair - 1] = {ridge, zero, 0, true};
  }
  double before = first_slopes[ridge] = slope(ridge, (low + kinks[first].threshold) / 2);
  for (std::size_t k = first; k < kinks.size(); ++k) {
    const double end = k + 1 < kinks.size() ? kinks[k + 1].threshold : high;
    const double after = slope(ridge, (kinks[k].threshold + end) / 2);
    kinks[k].jump = after - before;
    before = after;
  }
}

double SearchProblem::slope(Index ridge, double z) const {
  const Ridge& profile = form.ridges[ridge];
  if (profile.smooth) {
    return profile.smooth->slope(profile.gain * z + profile.bias.near);
  }
  std::size_t passed = 0;
  for (const Kink& kink : kinks_of(ridge)) {
    passed += z > kink.threshold ? 1 : 0;
  }
  return profile.slopes[passed];
}

Vector SearchProblem::slopes(const Vector& z) const {
  Vector result(z.size());
  for (Index j = 0; j < z.size(); ++j) {
    result[j] = slope(j, z[j]);
  }
  return result;
}

int SearchProblem::passes(const tuning::Budget& budget) const {
  const Index rows = form.sparse_rows ? tuning::kSparseEntryWork * form.sparse_rows->entry_count()
                                      : form.rows.size();
  const Index per_ridge =
      form.output_count() + (any_smooth ? tuning::kSmoothRidgeWork : tuning::kKinkWork);
  const Index pass = rows + form.size() * per_ridge + tuning::kKinkWork * std::ssize(kinks) +
                     form.skip.size() + tuning::kPassOverhead;
  return static_cast<int>(
      std::clamp<double>(budget.work / static_cast<double>(pass), budget.least, budget.most));
}

bool SearchProblem::walkable() const {
  const Index inputs = form.input_count();
  return !region.sphere() && !any_smooth && inputs <= tuning::kWalkInputs &&
         inputs * std::ssize(kinks) <= tuning::kWalkEntries;
}

Vector SearchProblem::pull_back(const Vector& slopes, const Vector& p) const {
  Vector result = combine_rows(form, times(slopes, form.outputs, p));
  if (form.skip.size() > 0) {
    result += combine(form.skip, p);
  }
  return result;
}

Vector SearchProblem::push_forward(const Vector& slopes, const Vector& q) const {
  const Vector changes = form.sparse_rows ? Vector(slopes.cwiseProduct(times_rows(form, q)))
                                          : times(slopes, form.rows, q);
  Vector result = combine(form.outputs, changes);
  if (form.skip.size() > 0) {
    result += times(form.skip, q);
  }
  return result;
}

}  // namespace kinkbound::witness
