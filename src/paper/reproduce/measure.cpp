#include "paper/reproduce/measure.hpp"

#include <algorithm>
#include <numeric>

#include "base/blas.hpp"
#include "paper/fit/sample_rows.hpp"

namespace kinkbound::reproduction {

double row_product(const Matrix& a, Index i, const Matrix& b, Index j) {
  return std::inner_product(&a(i, 0), &a(i, 0) + a.cols(), &b(j, 0), 0.0);
}

double sampled_slope(const Network& network, const Matrix& points, bool tangential) {
  Matrix slopes = product(points, transposed(network.hidden_weight));
  for (Index i = 0; i < slopes.rows(); ++i) {
    for (Index j = 0; j < slopes.cols(); ++j) {
      slopes(i, j) = network.output_weight(0, j) *
                     network.activation(j).slope(slopes(i, j) + network.hidden_bias[j]);
    }
  }
  Matrix gradients = product(slopes, network.hidden_weight);
  double largest = 0;
  for (Index i = 0; i < points.rows(); ++i) {
    for (Index k = 0; k < network.skip.size(); ++k) {
      gradients(i, k) += network.skip(0, k);
    }
    const double radial = tangential ? row_product(gradients, i, points, i) : 0;
    largest = std::max(largest, row_product(gradients, i, gradients, i) - radial * radial);
  }
  return std::sqrt(largest);
}

Matrix points_in_caps(const Matrix& centres, double threshold, Index count, Random& random) {
  Matrix points(count, centres.cols());
  random.fill_normal(points);
  for (Index i = 0; i < count; ++i) {
    const Index cap = i % centres.rows();
    const double height = threshold + (1 - threshold) * random.uniform();
    const double along = row_product(points, i, centres, cap);
    const double scale =
        std::sqrt((1 - height * height) / (row_product(points, i, points, i) - along * along));
    for (Index k = 0; k < points.cols(); ++k) {
      points(i, k) = height * centres(cap, k) + scale * (points(i, k) - along * centres(cap, k));
    }
  }
  return points;
}

Network absolute_value(Index dim) {
  Network network = sampling::blank_network(2, dim);
  network.hidden_weight(0, 0) = 1;
  network.hidden_weight(1, 0) = -1;
  network.output_weight.setOnes();
  return network;
}

double orlicz_norm(std::vector<double> values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  for (double& value : values) {
    value = (value - mean) * (value - mean);
  }
  const double largest = std::ranges::max(values);
  if (largest == 0) {
    return 0;
  }
  // The mean is convex in 1 / s^2, so Newton's method descends from where one term alone gives 2.
  double rate = std::log(2 * count) / largest;
  for (double step = rate; step > 1e-9 * rate; rate -= step) {
    double sum = 0;
    double derivative = 0;
    for (const double square : values) {
      const double term = std::exp(rate * square);
      sum += term;
      derivative += square * term;
    }
    step = (sum - 2 * count) / derivative;
  }
  return 1 / std::sqrt(rate);
}

double fitted_exponent(const std::vector<double>& x, const std::vector<double>& y) {
  double mean = 0;
  for (const double value : x) {
    mean += std::log(value) / static_cast<double>(x.size());
  }
  double covariance = 0;
  double variance = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double offset = std::log(x[i]) - mean;
    covariance += offset * std::log(y[i]);
    variance += offset * offset;
  }
  return covariance / variance;
}

}  // namespace kinkbound::reproduction
