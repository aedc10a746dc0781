#include "analysis/diff/network.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <tuple>

#include "analysis/neighbours.hpp"
#include "base/blas.hpp"
#include "base/interrupt.hpp"
#include "model/curves.hpp"

namespace kinkbound::analysis {
namespace {

/// Units are paired if their squared distance is at most this share of their summed squares.
constexpr double kNearShare = 0.25;
/// Units of one index that are this near are paired with no search.
constexpr double kObviousShare = 0.01;
constexpr Index kUnitsPerBlock = 256;

/// It points into its network, since the weights may be most of the memory.
struct LooseUnit {
  /// The unit's row is `row_sign` times this. Empty for a row of zeros.
  std::span<const double> row;
  double bias;
  std::vector<double> output;
  const Activation* activation;
  double row_sign = 1;

  [[nodiscard]] double weight(size_t k) const { return row.empty() ? 0 : row_sign * row[k]; }
};
using LooseUnits = std::vector<LooseUnit>;

const Activation* identity_line() {
  static const Activation line = Activation::piecewise_linear({}, {1});
  return &line;
}

const Activation* constant_one() {
  static const Activation line = Activation::piecewise_linear({}, {0}, 1);
  return &line;
}

/// With s the activation, s(z) = -s(-z) or 1 - s(-z) if it is sigmoidal, and z + s(-z) if it is
/// gated. Turning all such units one way lets flipped copies cancel.
void add_oriented(LooseUnits& units, LooseUnit unit) {
  const double at_zero = (*unit.activation)(0);
  const bool odd = has_symmetry(*unit.activation, SmoothCurve::Symmetry::sigmoidal) &&
                   (at_zero == 0 || at_zero == 0.5);
  const bool gated = has_symmetry(*unit.activation, SmoothCurve::Symmetry::gated);
  const auto leading = std::ranges::find_if(unit.row, [](double entry) { return entry != 0; });
  if ((odd || gated) && (leading == unit.row.end() ? unit.bias : *leading) < 0) {
    if (gated || at_zero != 0) {
      units.push_back({unit.row, unit.bias, unit.output, odd ? constant_one() : identity_line()});
    }
    unit.row_sign = -1;
    unit.bias = -unit.bias;
    if (odd) {
      std::ranges::transform(unit.output, unit.output.begin(), std::negate());
    }
  }
  units.push_back(std::move(unit));
}

LooseUnits loose_units(const Network& network, double sign) {
  const auto signed_copy = [&](const auto& weights) {
    std::vector<double> output(network.outputs());
    for (Index k = 0; k < network.outputs(); ++k) {
      output[k] = sign * weights[k];
    }
    return output;
  };
  const auto row_of = [&](const Matrix& matrix, Index row) {
    return std::span(&matrix(row, 0), network.inputs());
  };
  LooseUnits units{{{}, 1, signed_copy(network.output_bias), identity_line()}};
  for (Index j = 0; j < network.width(); ++j) {
    units.push_back({row_of(network.hidden_weight, j), network.hidden_bias[j],
                     signed_copy(network.output_weight.col(j)), &network.activation(j)});
  }
  for (Index k = 0; network.skip.size() > 0 && k < network.outputs(); ++k) {
    units.push_back({row_of(network.skip, k), 0, signed_copy(Vector::Unit(network.outputs(), k)),
                     identity_line()});
  }
  return units;
}

double relative_distance(const LooseUnit& a, const LooseUnit& b) {
  double distance = (a.bias - b.bias) * (a.bias - b.bias);
  double size = 1e-300 + a.bias * a.bias + b.bias * b.bias;
  for (size_t k = 0; k < std::max(a.row.size(), b.row.size()); ++k) {
    distance += (a.weight(k) - b.weight(k)) * (a.weight(k) - b.weight(k));
    size += a.weight(k) * a.weight(k) + b.weight(k) * b.weight(k);
  }
  return *a.activation == *b.activation ? distance / size : INFINITY;
}

bool cancel_exactly(const LooseUnit& a, const LooseUnit& b) {
  for (size_t k = 0; k < std::max(a.row.size(), b.row.size()); ++k) {
    if (a.weight(k) != b.weight(k)) {
      return false;
    }
  }
  return a.bias == b.bias && std::ranges::equal(a.output, b.output, {}, std::negate());
}

void copy_row(const LooseUnit& unit, double* row, Index inputs) {
  for (Index k = 0; k < inputs; ++k) {
    row[k] = unit.weight(k);
  }
}

/// For each row before `split`, the nearest row from there on, or -1.
std::vector<Index> nearest_across(const Matrix& rows, Index split, RunMonitor& monitor) {
  std::vector<Index> nearest(split, -1);
  std::vector<double> scores(split, INFINITY);
  const Vector squares = rows.rowwise().squaredNorm();
  for (const std::vector<Index>& list : neighbourhoods(rows, false, monitor)) {
    const Matrix listed = rows(list, Eigen::all);
    const View<const double> all(listed);
    const Index left = std::ranges::lower_bound(list, split) - list.begin();
    for (Index begin = 0; begin < left && left < all.rows; begin += kUnitsPerBlock) {
      throw_if_stopped(monitor);
      const Matrix dots = product(all.row_range(begin, std::min(begin + kUnitsPerBlock, left)),
                                  all.row_range(left, all.rows).t());
      for (Index i = 0; i < dots.rows(); ++i) {
        const Index row = list[begin + i];
        for (Index j = 0; j < dots.cols(); ++j) {
          if (const double score = squares[list[left + j]] - 2 * dots(i, j); score < scores[row]) {
            scores[row] = score;
            nearest[row] = list[left + j];
          }
        }
      }
    }
  }
  return nearest;
}

/// For each of `left`, the nearest of `right` if it is near: their distance, and the two units.
std::vector<std::tuple<double, Index, Index>> nearest_units(const LooseUnits& first,
                                                            const std::vector<Index>& left,
                                                            const LooseUnits& second,
                                                            const std::vector<Index>& right,
                                                            Index inputs, RunMonitor& monitor) {
  const Index split = std::ssize(left);
  Matrix rows(split + std::ssize(right), inputs + 1);
  for (Index i = 0; i < rows.rows(); ++i) {
    const LooseUnit& unit = i < split ? first[left[i]] : second[right[i - split]];
    copy_row(unit, &rows(i, 0), inputs);
    rows(i, inputs) = unit.bias;
  }
  const std::vector<Index> found = nearest_across(rows, split, monitor);
  std::vector<std::tuple<double, Index, Index>> nearest;
  for (Index i = 0; i < split; ++i) {
    if (found[i] < 0) {
      continue;
    }
    const Index other = right[found[i] - split];
    if (const double distance = relative_distance(first[left[i]], second[other]);
        distance <= kNearShare) {
      nearest.emplace_back(distance, left[i], other);
    }
  }
  return nearest;
}

/// For each unit of `first`, its partner in `second`, or -1.
std::vector<Index> partners_of(const LooseUnits& first, const LooseUnits& second, Index inputs,
                               RunMonitor& monitor) {
  std::vector<Index> partners(first.size(), -1);
  std::vector<Index> left;
  std::vector<Index> right;
  for (Index j = 0; j < std::max(std::ssize(first), std::ssize(second)); ++j) {
    const bool in_first = j < std::ssize(first);
    const bool in_second = j < std::ssize(second);
    if (in_first && in_second && relative_distance(first[j], second[j]) <= kObviousShare) {
      partners[j] = j;
      continue;
    }
    if (in_first) {
      left.push_back(j);
    }
    if (in_second) {
      right.push_back(j);
    }
  }
  auto nearest = nearest_units(first, left, second, right, inputs, monitor);
  std::ranges::sort(nearest);
  std::vector<bool> taken(second.size());
  for (const auto& [distance, unit, other] : nearest) {
    if (!taken[other]) {
      taken[other] = true;
      partners[unit] = other;
    }
  }
  return partners;
}

Network assembled(const LooseUnits& units, Index inputs, Index outputs) {
  const Index width = std::ssize(units);
  Network network{Matrix(width, inputs), Vector(width), Matrix(outputs, width),
                  Vector::Zero(outputs), Matrix(),      {}};
  for (Index j = 0; j < width; ++j) {
    copy_row(units[j], &network.hidden_weight(j, 0), inputs);
    network.hidden_bias[j] = units[j].bias;
    for (Index k = 0; k < outputs; ++k) {
      network.output_weight(k, j) = units[j].output[k];
    }
    network.activations.push_back(*units[j].activation);
  }
  return network;
}

}  // namespace

Network difference_of(const Network& first, const Network& second, RunMonitor& monitor) {
  const LooseUnits left = loose_units(first, 1);
  const LooseUnits right = loose_units(second, -1);
  const std::vector<Index> partners = partners_of(left, right, first.inputs(), monitor);
  std::vector<bool> paired(right.size());
  LooseUnits units;
  for (size_t j = 0; j < left.size(); ++j) {
    if (partners[j] < 0) {
      add_oriented(units, left[j]);
      continue;
    }
    paired[partners[j]] = true;
    if (const LooseUnit& other = right[partners[j]]; !cancel_exactly(left[j], other)) {
      units.push_back(left[j]);
      units.push_back(other);
    }
  }
  for (size_t j = 0; j < right.size(); ++j) {
    if (!paired[j]) {
      add_oriented(units, right[j]);
    }
  }
  return assembled(units, first.inputs(), first.outputs());
}

}  // namespace kinkbound::analysis
