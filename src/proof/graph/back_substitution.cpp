// Rounding: a rounded coefficient of a value errs by a small share of the absolute terms that it is
// the sum of. Times the size of the value, and summed over a node's sources, that is the same share
// of (the node's absolute coefficients) * (its absolute sums). These products are added up as the
// nodes are passed, with the sizes of the offsets, and the total times that share is the error.
#include "proof/graph/back_substitution.hpp"

#include "base/narrow.hpp"
#include "base/simd.hpp"
#include "proof/arithmetic/rounding.hpp"
#include "proof/couplings/rules.hpp"

namespace kinkbound::proof {
namespace {

/// Turns coefficients of units' values into coefficients of their pre-activations.
KINKBOUND_VECTORISED void substitute_lines(const UnitBounds* units, Index count, Index width,
                                           double* __restrict rows, double* __restrict offsets,
                                           double* __restrict sizes) {
  for (Index j = 0; j < count; ++j, rows += width) {
    const Line lower = units[j].lower;
    const Line upper = units[j].upper;
    for (Index c = 0; c < width; ++c) {
      const double coefficient = rows[c];
      const double offset = coefficient > 0 ? upper.offset : lower.offset;
      const double term = coefficient == 0 ? 0 : coefficient * offset;
      offsets[c] += term;
      sizes[c] += std::abs(term);
      rows[c] = coefficient * (coefficient > 0 ? upper.slope : lower.slope);
    }
  }
}

KINKBOUND_VECTORISED void collect_biases(const double* rows, const double* bias,
                                         const double* absolute_sums, Index count, Index width,
                                         double* __restrict biases, double* __restrict sizes) {
  for (Index j = 0; j < count; ++j, rows += width) {
    for (Index c = 0; c < width; ++c) {
      biases[c] += rows[c] * bias[j];
      sizes[c] += std::abs(rows[c]) * absolute_sums[j];
    }
  }
}

KINKBOUND_VECTORISED void add_box_maxima(const double* rows, const Interval* box, Index count,
                                         Index width, double* __restrict maxima,
                                         double* __restrict sizes) {
  for (Index k = 0; k < count; ++k, rows += width) {
    const auto [low, high] = box[k];
    for (Index c = 0; c < width; ++c) {
      const double term = rows[c] * (rows[c] > 0 ? high : low);
      maxima[c] += term;
      sizes[c] += std::abs(term);
    }
  }
}

}  // namespace

Index BackSubstitution::most_columns() const {
  constexpr Index kMostEntries = Index{1} << 22;
  return padded(kMostEntries / problem_.first_value.back() + 1);
}

View<double> BackSubstitution::block(Index node) {
  return {coefficients_[node].data(), problem_.nodes[node].size(), width_, width_};
}

void BackSubstitution::start_block(Index node) {
  if (coefficients_[node].empty()) {
    coefficients_[node].resize(problem_.nodes[node].size() * width_);
  }
}

void BackSubstitution::run(const Ranges& ranges, std::span<const Seed> seeds, Index columns,
                           const Observer& observer) {
  width_ = padded(columns);
  tuned_.clear();
  substitute(ranges, seeds, observer);
}

void BackSubstitution::substitute(const Ranges& ranges, std::span<const Seed> seeds,
                                  const Observer& observer) {
  for (std::vector<double>* sums : {&biases_, &offsets_, &errors_}) {
    sums->assign(width_, 0.0);
  }
  coefficients_[0].clear();
  start_block(0);
  auto seed = seeds.rbegin();
  for (Index index = seeds.empty() ? 0 : problem_.node_of(seed->unit); index > 0; --index) {
    const GraphNode& node = problem_.nodes[index];
    const Index first = problem_.first_unit[index];
    const double* absolute_sums = &ranges.absolute_sums[problem_.first_value[index]];
    std::vector<double>& rows = coefficients_[index];
    if (!rows.empty() && observer) {
      observer(index, block(index));
    }
    if (!rows.empty() && node.coupling()) {
      ranges.couplings[index]->plane.substitute(block(index), offsets_.data(), errors_.data());
    } else if (!rows.empty() && index < std::ssize(tuned_) && tuned_[index]) {
      lines_[index].substitute(rows.data(), offsets_.data(), errors_.data());
    } else if (!rows.empty() && node.has_units()) {
      substitute_lines(&ranges.units[first], node.size(), width_, rows.data(), offsets_.data(),
                       errors_.data());
    }
    for (; seed != seeds.rend() && seed->unit >= first; ++seed) {
      start_block(index);
      double& coefficient = rows[(seed->unit - first) * width_ + seed->column];
      errors_[seed->column] += std::abs(coefficient) * absolute_sums[seed->unit - first];
      coefficient += seed->weight;
    }
    if (rows.empty()) {
      continue;
    }
    collect_biases(rows.data(), node.bias.data(), absolute_sums, node.size(), width_,
                   biases_.data(), errors_.data());
    for (const auto& [source, step] : node.terms) {
      start_block(source);
      step.apply_transposed<double>(block(source), {rows.data(), node.size(), width_, width_},
                                    true);
    }
    rows.clear();
  }
  // A coefficient that underflows is off by a fixed amount, times the size of its value.
  const double largest_sum = 1 + largest_entry(ranges.absolute_sums);
  const double share = chain_error(problem_.longest_chain);
  for (double& error : errors_) {
    error = safety_factor_ * (share * error + problem_.underflow * largest_sum);
  }
}

const std::vector<double>& BackSubstitution::maxima(const InputRegion& region) {
  const Index inputs = problem_.inputs();
  const double share = safety_factor_ * chain_error(inputs + 8);
  const double* rows = coefficients_[0].data();
  maxima_.assign(width_, 0.0);
  scratch_.assign(width_, 0.0);
  if (!region.boxed()) {
    for (Index c = 0; c < width_; ++c) {
      const bool level = (Eigen::Map<const Matrix>(rows, inputs, width_).col(c).array() == 0).all();
      maxima_[c] = level ? above(above(biases_[c] + offsets_[c]) + errors_[c]) : kUnproved;
    }
    return maxima_;
  }
  add_box_maxima(rows, region.box().data(), inputs, width_, maxima_.data(), scratch_.data());
  add_box_maxima(biases_.data(), &region.box().back(), 1, width_, maxima_.data(), scratch_.data());
  const Domain& ball = region.domain();
  for (Index c = 0; c < width_; ++c) {
    double largest = maxima_[c] + share * scratch_[c];
    if (ball.radius() > 0) {
      const Eigen::Map<const Vector, 0, Eigen::InnerStride<>> slopes(rows + c, inputs,
                                                                     Eigen::InnerStride<>(width_));
      const double spread = ball.radius() * std::sqrt(slopes.squaredNorm() + kUnderflow);
      const double size = spread + slopes.cwiseAbs().dot(ball.center().cwiseAbs());
      largest = std::fmin(largest, slopes.dot(ball.center()) + spread + biases_[c] +
                                       share * (size + std::abs(biases_[c])));
    }
    maxima_[c] = above(above(largest + offsets_[c]) + errors_[c]);
  }
  return maxima_;
}

// Takes the point at which each bound is largest forward through the lines, up to node `last`.
void BackSubstitution::follow_best_points(const Ranges& ranges, const InputRegion& region,
                                          Index last, double step) {
  const auto rows_of = [&](Index node) {
    return Eigen::Map<Matrix>(coefficients_[node].data(), problem_.nodes[node].size(), width_);
  };
  auto points = rows_of(0);
  const Domain& ball = region.domain();
  const Eigen::RowVectorXd lengths = points.colwise().norm().array() + kUnderflow;
  for (Index k = 0; k < problem_.inputs(); ++k) {
    const auto [low, high] = region.box()[k];
    auto row = points.row(k).array();
    if (ball.radius() > 0) {
      row = (ball.center()[k] + ball.radius() * row / lengths.array()).max(low).min(high);
    } else {
      row = (low / 2 + high / 2) + (high / 2 - low / 2) * row.sign();
    }
  }
  for (Index index = 1; index <= last; ++index) {
    const GraphNode& node = problem_.nodes[index];
    start_block(index);
    auto rows = rows_of(index);
    rows.colwise() = node.bias;
    for (const GraphTerm& term : node.terms) {
      term.step.apply<double>(block(index), rows_of(term.source), true);
    }
    if (tuned_[index]) {
      lines_[index].follow(rows.data(), step);
      continue;
    }
    for (Index j = 0; j < node.size() && node.has_units(); ++j) {
      const UnitBounds& unit = ranges.units[problem_.first_unit[index] + j];
      rows.row(j) = (unit.lower.slope * rows.row(j).array() + unit.lower.offset)
                        .max(unit.upper.slope * rows.row(j).array() + unit.upper.offset);
    }
  }
  for (Index index = 1; index <= last; ++index) {
    coefficients_[index].clear();
  }
}

const std::vector<double>& BackSubstitution::tuned_maxima(const Ranges& ranges,
                                                          std::span<const Seed> seeds,
                                                          Index columns, const InputRegion& region,
                                                          int rounds) {
  constexpr double kFirstStep = 0.22;
  constexpr double kStepDecay = 0.6;
  width_ = padded(columns);
  tuned_.clear();
  Index last = 0;
  if (rounds > 0 && !seeds.empty() && !problem_.general && region.boxed()) {
    lines_.resize(problem_.size());
    tuned_.resize(problem_.node_of(seeds.back().unit));
    for (Index index = 1; index < std::ssize(tuned_); ++index) {
      tuned_[index] = lines_[index].start(problem_.nodes[index],
                                          ranges.units.data() + problem_.first_unit[index], width_);
      last = tuned_[index] ? index : last;
    }
  }
  substitute(ranges, seeds);
  maxima(region);
  double step = kFirstStep;
  for (int round = 0; round < rounds && last > 0 && !problem_.stop(); ++round, step *= kStepDecay) {
    const std::vector<double> least = maxima_;
    follow_best_points(ranges, region, last, step);
    substitute(ranges, seeds);
    maxima(region);
    for (Index c = 0; c < width_; ++c) {
      maxima_[c] = std::fmin(maxima_[c], least[c]);
    }
  }
  return maxima_;
}

}  // namespace kinkbound::proof
