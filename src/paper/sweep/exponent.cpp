#include "paper/sweep/exponent.hpp"

#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

namespace kinkbound::sweeping {
namespace {

// Less variation than this, in squared logarithms, is rounding.
constexpr double kLeastVariation = 1e-20;
constexpr double kLeastIndependence = 1e-9;

using Column = std::vector<double>;

/// The logarithms of n, 1/m, n/m and the upper bound, over one seed's usable cells.
struct Curve {
  Column samples;
  Column narrowness;
  Column ratio;
  Column constant;
  std::set<Index> widths;
};

double mean_of(const Column& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double centred_product(const Column& first, const Column& second) {
  const double first_mean = mean_of(first);
  const double second_mean = mean_of(second);
  double sum = 0;
  for (size_t k = 0; k < first.size(); ++k) {
    sum += (first[k] - first_mean) * (second[k] - second_mean);
  }
  return sum;
}

std::optional<SweepExponent> over_seeds(const Column& slopes) {
  if (slopes.empty()) {
    return std::nullopt;
  }
  SweepExponent exponent{.mean = mean_of(slopes), .seeds = std::ssize(slopes)};
  if (exponent.seeds > 1) {
    exponent.spread =
        std::sqrt(centred_product(slopes, slopes) / static_cast<double>(exponent.seeds - 1));
  }
  return exponent;
}

void fit_curves(const std::map<std::int64_t, Curve>& curves, SweepGroup& group) {
  Column by_ratio;
  Column by_samples;
  Column by_width;
  for (const auto& [seed, curve] : curves) {
    group.usable += std::ssize(curve.constant);
    group.widths_above_dim |= curve.widths.size() > 1 && *curve.widths.rbegin() > group.dim;
    if (const double rr = centred_product(curve.ratio, curve.ratio); rr > kLeastVariation) {
      by_ratio.push_back(centred_product(curve.ratio, curve.constant) / rr);
    }
    const double nn = centred_product(curve.samples, curve.samples);
    const double mm = centred_product(curve.narrowness, curve.narrowness);
    const double nm = centred_product(curve.samples, curve.narrowness);
    const double determinant = nn * mm - nm * nm;
    if (nn > kLeastVariation && mm > kLeastVariation &&
        determinant > kLeastIndependence * nn * mm) {
      const double ny = centred_product(curve.samples, curve.constant);
      const double my = centred_product(curve.narrowness, curve.constant);
      by_samples.push_back((mm * ny - nm * my) / determinant);
      by_width.push_back((nn * my - nm * ny) / determinant);
    }
  }
  group.exponent = over_seeds(by_ratio);
  group.samples_exponent = over_seeds(by_samples);
  group.width_exponent = over_seeds(by_width);
}

}  // namespace

// An upper bound can be just above 0 by rounding alone, so the lower one decides.
bool is_usable(const SweepRecord& record) {
  return record.target_met() && record.lower > 0 && !record.under_floor();
}

bool in_group(const SweepRecord& record, const SweepGroup& group) {
  return record.cell.dim == group.dim && record.cell.mse == group.mse &&
         record.cell.activation == group.activation;
}

std::vector<SweepGroup> fitted_groups(const std::vector<SweepRecord>& records) {
  std::map<std::tuple<Index, double, std::string>, std::map<std::int64_t, Curve>> all;
  for (const SweepRecord& record : records) {
    auto& curves = all[{record.cell.dim, record.cell.mse, record.cell.activation.name()}];
    if (is_usable(record)) {
      const auto samples = static_cast<double>(record.cell.samples);
      const auto width = static_cast<double>(record.cell.width);
      Curve& curve = curves[record.cell.seed];
      curve.widths.insert(record.cell.width);
      curve.samples.push_back(std::log(samples));
      curve.narrowness.push_back(-std::log(width));
      curve.ratio.push_back(std::log(samples / width));
      curve.constant.push_back(std::log(record.upper));
    }
  }
  std::vector<SweepGroup> groups;
  for (const auto& [key, curves] : all) {
    const auto& [dim, mse, activation] = key;
    groups.push_back({.dim = dim, .mse = mse, .activation = Activation::named(activation)});
    fit_curves(curves, groups.back());
  }
  return groups;
}

}  // namespace kinkbound::sweeping
