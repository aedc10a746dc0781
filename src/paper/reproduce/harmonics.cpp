#include <fmt/core.h>

#include <algorithm>

#include "base/blas.hpp"
#include "paper/fit/sample_rows.hpp"
#include "paper/reproduce/experiments.hpp"
#include "paper/reproduce/measure.hpp"

namespace kinkbound::reproduction {
namespace {

/// Of clip(f) = c + <A, x> + h.
struct HarmonicSplit {
  double constant = 0;
  double linear_norm = 0;
  double rest_square = 0;
  double rest_largest = 0;
};

HarmonicSplit harmonic_split(const Network& network, const Matrix& points) {
  const auto count = static_cast<double>(points.rows());
  Matrix values = evaluate(network, points);
  HarmonicSplit split;
  for (Index i = 0; i < points.rows(); ++i) {
    values(i, 0) = std::clamp(values(i, 0), -1.0, 1.0);
    split.constant += values(i, 0) / count;
  }
  values.array() -= split.constant;
  Matrix linear = product(transposed(values), points);
  linear *= static_cast<double>(points.cols()) / count;
  split.linear_norm = std::sqrt(row_product(linear, 0, linear, 0));
  for (Index i = 0; i < points.rows(); ++i) {
    const double rest = values(i, 0) - row_product(points, i, linear, 0);
    split.rest_square += rest * rest / count;
    split.rest_largest = std::max(split.rest_largest, std::abs(rest));
  }
  return split;
}

std::vector<std::pair<std::string, Network>> split_subjects(Index dim, ExperimentContext& context) {
  Network linear = sampling::blank_network(1, dim);
  linear.skip = Matrix::Zero(1, dim);
  linear.skip(0, 0) = 1;
  // Nearly a harmonic of degree 2, for which the lemma's bound on the rest is tightest.
  Network saddle = sampling::blank_network(4, dim);
  for (Index j = 0; j < 4; ++j) {
    saddle.hidden_weight(j, j / 2) = j % 2 == 0 ? 1 : -1;
    saddle.output_weight(0, j) = j < 2 ? 1 : -1;
  }
  const FitOptions options{.width = 2 * dim, .lipschitz = 3, .steps = context.size(1000, 50)};
  return {{"x_1", linear},
          {"|x_1|", absolute_value(dim)},
          {"|x_1| - |x_2|", saddle},
          {"fit to signs", context.fit(context.sphere_data(8 * dim, dim), options).network}};
}

}  // namespace

Experiment harmonics(ExperimentContext& context) {
  Experiment result{.title = "The harmonic split",
                    .source = "Section 7, Lemma 7.1",
                    .claim =
                        "A network with the constant L on the sphere, clipped to [-1, 1], is "
                        "c + <A, x> + h with |A| <= sqrt(3/2) L, E h^2 <= L^2 / (2d) and "
                        "|h| <= 2 + sqrt(3/2) L.",
                    .evidence = true};
  Table table{"Each part as a share of its limit",
              {{"network", "network", Kind::setting},
               {"dim", "d", Kind::setting},
               {"constant", "L", Kind::proved},
               {"mean", "c", Kind::estimate},
               {"linear_share", "|A|", Kind::estimate},
               {"rest_share", "E h^2", Kind::estimate},
               {"largest_share", "max |h|", Kind::estimate}}};
  const Index samples = context.size(40000, 5000);
  double most = 0;
  for (const Index dim : context.sizes({3, 8, 24}, {3})) {
    context.begin(fmt::format("d = {}", dim));
    const Matrix points = context.sphere_data(samples, dim).inputs;
    for (const auto& [name, network] : split_subjects(dim, context)) {
      const Interval constant = context.bracket(network, Domain::sphere());
      const HarmonicSplit split = harmonic_split(network, points);
      const double linear_limit = std::sqrt(1.5) * constant.lower;
      const double linear = split.linear_norm / linear_limit;
      const double rest =
          split.rest_square * 2 * static_cast<double>(dim) / (constant.lower * constant.lower);
      const double largest = split.rest_largest / (2 + linear_limit);
      most = std::max({most, linear, rest, largest});
      table.rows.push_back({name, dim, constant, split.constant, linear, rest, largest});
    }
  }
  result.agrees = most <= 1;
  result.remarks = {fmt::format(
      "From {} points each, the largest share is {:.2f}, where the lemma allows 1. The limits use "
      "the lower end of the bracket, which is the stricter test.",
      samples, most)};
  result.tables = {table};
  return result;
}

}  // namespace kinkbound::reproduction
