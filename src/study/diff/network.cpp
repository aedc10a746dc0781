#include "study/diff/network.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/blas.hpp"

namespace kinkbound::study {
namespace {

/// Units are paired if their squared distance is at most this share of their summed squares.
constexpr double kNearShare = 0.25;
/// Units of one index that are this near are paired with no search.
constexpr double kObviousShare = 0.01;

struct LooseUnit {
  /// The row, and then the bias.
  std::vector<double> input;
  std::vector<double> output;
  Activation activation;
};
using LooseUnits = std::vector<LooseUnit>;

/// With s the activation, s(z) = -s(-z) for tanh and softsign, 1 - s(-z) for the sigmoid, and z +
/// s(-z) for the gated ones and softplus. Turning all such units one way lets flipped copies
/// cancel.
void add_oriented(LooseUnits& units, LooseUnit unit) {
  using Kind = Activation::Kind;
  const Kind kind = unit.activation.kind();
  const auto leading = std::ranges::find_if(unit.input, [](double entry) { return entry != 0; });
  if (kind != Kind::piecewise_linear && kind != Kind::elu && leading != unit.input.end() &&
      *leading < 0) {
    const bool centred = kind == Kind::tanh || kind == Kind::softsign;
    const bool odd = centred || kind == Kind::sigmoid;
    if (!centred) {
      units.push_back({unit.input, unit.output,
                       Activation::piecewise_linear({}, {odd ? 0.0 : 1.0}, odd ? 1 : 0)});
    }
    std::ranges::transform(unit.input, unit.input.begin(), std::negate());
    if (odd) {
      std::ranges::transform(unit.output, unit.output.begin(), std::negate());
    }
  }
  units.push_back(std::move(unit));
}

LooseUnits loose_units(const Network& network, double sign) {
  const Activation identity = Activation::piecewise_linear({}, {1});
  const auto blank = [&](const double* row, double bias, const Activation& activation) {
    LooseUnit unit{std::vector<double>(network.inputs() + 1),
                   std::vector<double>(network.outputs()), activation};
    if (row != nullptr) {
      std::copy_n(row, network.inputs(), unit.input.begin());
    }
    unit.input.back() = bias;
    return unit;
  };
  LooseUnits units{blank(nullptr, 1, identity)};
  for (Index k = 0; k < network.outputs(); ++k) {
    units[0].output[k] = sign * network.output_bias[k];
  }
  for (Index j = 0; j < network.width(); ++j) {
    units.push_back(
        blank(&network.hidden_weight(j, 0), network.hidden_bias[j], network.activation(j)));
    for (Index k = 0; k < network.outputs(); ++k) {
      units.back().output[k] = sign * network.output_weight(k, j);
    }
  }
  for (Index k = 0; network.skip.size() > 0 && k < network.outputs(); ++k) {
    units.push_back(blank(&network.skip(k, 0), 0, identity));
    units.back().output[k] = sign;
  }
  return units;
}

double relative_distance(const LooseUnit& a, const LooseUnit& b) {
  double distance = 0;
  double size = 1e-300;
  for (size_t k = 0; k < a.input.size(); ++k) {
    distance += (a.input[k] - b.input[k]) * (a.input[k] - b.input[k]);
    size += a.input[k] * a.input[k] + b.input[k] * b.input[k];
  }
  return a.activation == b.activation ? distance / size : INFINITY;
}

Matrix stacked_inputs(const LooseUnits& units, const std::vector<Index>& listed) {
  Matrix rows(std::ssize(listed), std::ssize(units[0].input));
  for (Index i = 0; i < rows.rows(); ++i) {
    std::ranges::copy(units[listed[i]].input, &rows(i, 0));
  }
  return rows;
}

/// For each of `left`, the nearest of `right` if it is near: their distance, and the two units.
std::vector<std::tuple<double, Index, Index>> nearest_units(const LooseUnits& first,
                                                            const std::vector<Index>& left,
                                                            const LooseUnits& second,
                                                            const std::vector<Index>& right) {
  constexpr Index kBlock = 256;
  const Matrix left_rows = stacked_inputs(first, left);
  const Matrix right_rows = stacked_inputs(second, right);
  const Vector squares = right_rows.rowwise().squaredNorm();
  std::vector<std::tuple<double, Index, Index>> nearest;
  for (Index begin = 0; begin < left_rows.rows() && !right.empty(); begin += kBlock) {
    const Index end = std::min(begin + kBlock, left_rows.rows());
    const Matrix dots =
        product(View<const double>(left_rows).row_range(begin, end), transposed(right_rows));
    for (Index i = 0; i < dots.rows(); ++i) {
      Index best = 0;
      for (Index j = 1; j < dots.cols(); ++j) {
        best = squares[j] - 2 * dots(i, j) < squares[best] - 2 * dots(i, best) ? j : best;
      }
      const double distance = relative_distance(first[left[begin + i]], second[right[best]]);
      if (distance <= kNearShare) {
        nearest.emplace_back(distance, left[begin + i], right[best]);
      }
    }
  }
  return nearest;
}

/// For each unit of `first`, its partner in `second`, or -1.
std::vector<Index> partners_of(const LooseUnits& first, const LooseUnits& second) {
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
  auto nearest = nearest_units(first, left, second, right);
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
    std::copy_n(units[j].input.begin(), inputs, &network.hidden_weight(j, 0));
    network.hidden_bias[j] = units[j].input.back();
    for (Index k = 0; k < outputs; ++k) {
      network.output_weight(k, j) = units[j].output[k];
    }
    network.activations.push_back(units[j].activation);
  }
  return network;
}

}  // namespace

Difference difference_of(const Network& first, const Network& second) {
  const LooseUnits left = loose_units(first, 1);
  const LooseUnits right = loose_units(second, -1);
  const std::vector<Index> partners = partners_of(left, right);
  std::vector<bool> paired(right.size());
  Difference difference;
  LooseUnits units;
  for (size_t j = 0; j < left.size(); ++j) {
    if (partners[j] < 0) {
      add_oriented(units, left[j]);
      continue;
    }
    paired[partners[j]] = true;
    const LooseUnit& other = right[partners[j]];
    if (left[j].input != other.input ||
        !std::ranges::equal(left[j].output, other.output, {}, std::negate())) {
      difference.pairs.emplace_back(units.size(), units.size() + 1);
      units.push_back(left[j]);
      units.push_back(other);
    }
  }
  for (size_t j = 0; j < right.size(); ++j) {
    if (!paired[j]) {
      add_oriented(units, right[j]);
    }
  }
  difference.network = assembled(units, first.inputs(), first.outputs());
  return difference;
}

}  // namespace kinkbound::study
