#include "kinkbound/data_floor.hpp"

#include <algorithm>
#include <cmath>

#include "base/parallel.hpp"
#include "base/require.hpp"
#include "paper/law/data_floor/search.hpp"
#include "proof/paper/flow_bound.hpp"

namespace kinkbound {
namespace flows {
namespace {

constexpr Index kNamedPairs = 10;
constexpr Index kMostOneHotCells = Index{1} << 26;
// An error this near to the labels' variance is taken to allow a constant fit.
constexpr double kVarianceRounding = 1e-12;

Matrix one_hot_labels(const Dataset& data) {
  const Index classes = std::ssize(data.classes);
  require(classes <= kMostOneHotCells / data.size(),
          "the labels are {} different words in {} rows, but rows times words may be at most {}: "
          "check that the label column is the right one",
          classes, data.size(), kMostOneHotCells);
  Matrix labels = Matrix::Zero(data.size(), classes);
  for (Index row = 0; row < data.size(); ++row) {
    labels(row, static_cast<Index>(data.labels(row, 0))) = 1;
  }
  return labels;
}

double row_distance(const Matrix& table, Index i, Index j) {
  const proof::Length length = proof::distance_between(&table(i, 0), &table(j, 0), table.cols());
  return std::ldexp(length.value, length.exponent);
}

// Keeps the pairs with the largest shares, which come in any unit.
void name_pairs(std::vector<ForcingPair> pairs, DataFloor& result) {
  double total = 0;
  for (const ForcingPair& pair : pairs) {
    total += pair.share;
  }
  result.pair_count = std::ssize(pairs);
  std::ranges::stable_sort(pairs, std::greater(), &ForcingPair::share);
  result.pairs.assign(pairs.begin(), pairs.begin() + std::min(result.pair_count, kNamedPairs));
  for (ForcingPair& pair : result.pairs) {
    pair.share = total > 0 ? pair.share / total : 1 / static_cast<double>(result.pair_count);
  }
}

// For each input with several labels: its first row, and the one that disagrees with it most.
std::vector<ForcingPair> clashing_rows(const Points& points, const Matrix& labels,
                                       const std::vector<std::vector<Index>>& groups) {
  std::vector<ForcingPair> pairs;
  for (Index point = 0; point < points.size(); ++point) {
    ForcingPair pair{.first = points.row(point), .share = points.scatter(point)};
    for (const Index row : groups[point]) {
      if (const double rise = row_distance(labels, pair.first, row); rise > pair.label_distance) {
        pair.second = row;
        pair.label_distance = rise;
      }
    }
    if (pair.label_distance > 0) {
      pairs.push_back(pair);
    }
  }
  return pairs;
}

// Rounds the flow to whole numbers, and keeps it if the checker finds it the best so far.
void check_flow(const ProposedFlow& proposed, const Points& points, const Matrix& inputs,
                const proof::FlowChecker& checker, DataFloor& result) {
  double largest = 0;
  for (const double amount : proposed.amounts) {
    largest = std::max(largest, std::abs(amount));
  }
  if (largest == 0) {
    return;
  }
  proof::Flow flow;
  std::vector<ForcingPair> pairs;
  std::vector<std::int32_t> whole(points.outputs());
  for (Index edge = 0; edge < std::ssize(proposed.edges); ++edge) {
    double square = 0;
    for (Index column = 0; column < points.outputs(); ++column) {
      const double amount = proposed.amounts[edge * points.outputs() + column];
      whole[column] = static_cast<std::int32_t>(std::lround(amount / largest * 0x1p30));
      square += static_cast<double>(whole[column]) * whole[column];
    }
    if (square > 0) {
      const auto [from, to, length] = proposed.edges[edge];
      flow.pairs.push_back({from, to});
      flow.amounts.insert(flow.amounts.end(), whole.begin(), whole.end());
      pairs.push_back({.first = points.row(std::min(from, to)),
                       .second = points.row(std::max(from, to)),
                       .label_distance = std::ldexp(points.rise(points.labels(), from, to),
                                                    points.label_exponent()),
                       .share = std::sqrt(square) * length});
    }
  }
  if (const double floor = checker.floor(flow); floor > result.floor) {
    result.floor = floor;
    name_pairs(std::move(pairs), result);
    for (ForcingPair& pair : result.pairs) {
      pair.input_distance = row_distance(inputs, pair.first, pair.second);
    }
  }
}

DataFloor floor_of(const Matrix& inputs, const Matrix& labels, const DataFloorOptions& options,
                   RunMonitor& monitor) {
  const proof::FlowChecker checker(inputs, labels, options.mse);
  const Points points(inputs, labels, checker.groups());
  const Values deviations = points.centred(points.labels());
  const double spread = points.inner(deviations, deviations);
  const int square_exponent = 2 * points.label_exponent();

  DataFloor result;
  result.least_mse = round_up(Rational(options.mse) - checker.spare_error() / labels.size());
  result.label_variance =
      result.least_mse + std::ldexp(spread / static_cast<double>(labels.size()), square_exponent);
  if (checker.spare_error() < 0) {
    result.fit_possible = false;
    result.floor = std::numeric_limits<double>::infinity();
    name_pairs(clashing_rows(points, labels, checker.groups()), result);
    return result;
  }
  const double budget = round_down(scaled(checker.spare_error(), -square_exponent));
  if (points.size() == 1 || budget >= spread * (1 - kVarianceRounding)) {
    result.fit_constant = 0;
    return result;
  }
  const Proposal proposal = search_flows(points, budget, monitor, options.time_limit);
  for (const ProposedFlow& flow : proposal.flows) {
    check_flow(flow, points, inputs, checker, result);
  }
  const double constant =
      std::ldexp(proposal.fit_constant, points.label_exponent() - points.input_exponent());
  if (std::isfinite(constant)) {
    result.fit_constant = std::max(constant, result.floor);
  }
  result.cut_short = proposal.cut_short;
  return result;
}

}  // namespace
}  // namespace flows

DataFloor data_floor(const Dataset& data, const DataFloorOptions& options) {
  RunMonitor monitor(options.run);
  require(std::isfinite(options.mse) && options.mse >= 0,
          "the mean squared error is {}, but must be finite and not negative", options.mse);
  require(options.time_limit >= 0, "the time limit is {}, but must be 0 or more",
          options.time_limit);
  validate(data);
  const ThreadBudget budget(options.run.threads);
  DataFloor result =
      data.classes.empty()
          ? flows::floor_of(data.inputs, data.labels, options, monitor)
          : flows::floor_of(data.inputs, flows::one_hot_labels(data), options, monitor);
  result.seconds = monitor.seconds();
  return result;
}

}  // namespace kinkbound
