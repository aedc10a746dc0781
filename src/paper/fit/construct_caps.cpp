#include <algorithm>
#include <cmath>
#include <vector>

#include "base/arithmetic_mode.hpp"
#include "base/blas.hpp"
#include "base/parallel.hpp"
#include "base/run_monitor.hpp"
#include "kinkbound/construct.hpp"
#include "paper/fit/sample_rows.hpp"
#include "proof/paper/constructions.hpp"

namespace kinkbound {
namespace caps {
namespace {

constexpr double kRim = proof::CapGeometry::kRim;
constexpr double kGain = 4;
constexpr double kSeparation = 0.125;
// Admits rows that were normalised in float32, or written with six digits.
constexpr double kLengthTolerance = 1e-5;
constexpr double kLargestLabel = 1e100;
constexpr Index kMostRows = 100'000;
constexpr Index kTileRows = 512;

void require_on_sphere(const Dataset& data) {
  validate(data);
  require(data.classes.empty(), "the labels are words, but caps need numbers: use -1 and 1");
  require(data.labels.cols() == 1, "the data has {} label columns, but caps take one: use `label`",
          data.labels.cols());
  require(data.inputs.cols() >= 2, "caps need at least 2 inputs, but the data has 1");
  require(data.size() <= kMostRows, "the data has {} rows, over the limit of {} for caps",
          data.size(), kMostRows);
  for (Index row = 0; row < data.size(); ++row) {
    const double length = data.inputs.row(row).norm();
    require(std::abs(length - 1) <= kLengthTolerance,
            "row {} (from 0) has length {:.6g}, but caps need points on the unit sphere: divide "
            "each row by its length",
            row, data.inputs.row(row).stableNorm());
    require(std::abs(data.labels(row, 0)) <= kLargestLabel,
            "the label of row {} (from 0) is over the limit of {}: scale the labels down", row,
            kLargestLabel);
  }
}

/// Takes in the computed inner product of each pair of rows, a row with itself included.
class PairTally {
 public:
  PairTally(const Dataset& data, const proof::CapGeometry& geometry)
      : labels_(data.labels.data()),
        rims_cross_(data.inputs.cols() >= 3),
        geometry_(geometry),
        values_(data.size()) {}

  void add(Index i, Index j, double inner) {
    const double height = kGain * std::max(inner - kRim, 0.0);
    values_[i] += labels_[j] * height;
    if (i == j) {
      return;
    }
    values_[j] += labels_[i] * height;
    if (std::abs(inner) > std::abs(found_.inner_product)) {
      found_.inner_product = inner;
      found_.first = j;
      found_.second = i;
    }
    found_.overlaps += geometry_.may_overlap(inner) ? 1 : 0;
    if (rims_cross_ && geometry_.exceeds(inner, kSeparation)) {
      const double a = labels_[i];
      const double b = labels_[j];
      crossing_ = std::max(crossing_, 7 * (a * a + b * b) + 2 * a * b * (16 * inner - 9));
    }
  }

  /// The steepest slope of two caps alone, where their rims cross.
  [[nodiscard]] double crossing_slope() const { return std::sqrt(crossing_); }

  [[nodiscard]] Separation separation() const {
    Separation result = found_;
    const double largest = std::abs(found_.inner_product);
    if (geometry_.may_exceed(largest, kSeparation)) {
      result.verdict = geometry_.exceeds(largest, kSeparation) ? Separation::Verdict::fails
                                                               : Separation::Verdict::undecided;
    }
    for (Index row = 0; row < std::ssize(values_); ++row) {
      result.max_error = std::max(result.max_error, std::abs(values_[row] - labels_[row]));
    }
    return result;
  }

 private:
  const double* labels_;
  bool rims_cross_;
  proof::CapGeometry geometry_;
  std::vector<double> values_;
  Separation found_;
  double crossing_ = 0;
};

void add_tile(const Matrix& points, Index top, Index left, PairTally& tally) {
  const auto rows_from = [&](Index first) {
    return View<const double>(points).row_range(first, std::min(first + kTileRows, points.rows()));
  };
  const Matrix inner = product(rows_from(top), rows_from(left).t());
  for (Index i = 0; i < inner.rows(); ++i) {
    for (Index j = 0; j < inner.cols() && left + j <= top + i; ++j) {
      tally.add(top + i, left + j, inner(i, j));
    }
  }
}

}  // namespace
}  // namespace caps

Construction construct_caps(const Dataset& data, const RunControl& run) {
  require_default_arithmetic();
  caps::require_on_sphere(data);
  const proof::CapGeometry geometry(data.inputs);
  const ThreadBudget budget(run.threads);
  RunMonitor monitor(run);
  caps::PairTally tally(data, geometry);
  for (Index top = 0; top < data.size(); top += caps::kTileRows) {
    monitor.report([&] { return fmt::format("separation: {} of {} rows", top, data.size()); });
    for (Index left = 0; left <= top; left += caps::kTileRows) {
      if (monitor.stopped()) {
        throw Interrupted();
      }
      caps::add_tile(data.inputs, top, left, tally);
    }
  }

  Construction built{.kind = Construction::Kind::caps,
                     .network = sampling::blank_network(data.size(), 0),
                     .domain = Domain::sphere()};
  built.network.hidden_weight = data.inputs;
  double weight = 0;
  for (Index row = 0; row < data.size(); ++row) {
    built.network.hidden_bias[row] = -caps::kRim;
    built.network.output_weight(0, row) = caps::kGain * data.labels(row, 0);
    weight = std::max(weight, std::abs(built.network.output_weight(0, row)));
  }
  const double rim_square = caps::kRim * caps::kRim;
  const Separation separation = tally.separation();
  built.coefficient = weight * std::sqrt(1 - rim_square);
  built.slope = std::max(built.coefficient, tally.crossing_slope());
  built.separation = separation;
  if (separation.overlaps == 0) {
    built.upper = geometry.disjoint_constant(weight);
  }
  return built;
}

}  // namespace kinkbound
