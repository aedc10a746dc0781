#pragma once

#include <algorithm>
#include <cmath>

namespace kinkbound::fitting {

/// Means over rows and outputs, for centred outputs g and centred labels y. They give the error of
/// scale * g for every scale.
struct Moments {
  double outputs = 0;  ///< of g^2
  double both = 0;     ///< of g y
  double labels = 0;   ///< of y^2

  [[nodiscard]] double error(double scale) const {
    return labels - 2 * scale * both + scale * scale * outputs;
  }

  /// The least scale that meets `mse`, or else the one with the least error. Never negative.
  [[nodiscard]] double scale_for(double mse) const {
    if (!(both > 0 && outputs > 0 && labels > mse)) {
      return 0;
    }
    const double room = both * both - outputs * (labels - mse);
    return room > 0 ? (labels - mse) / (both + std::sqrt(room)) : both / outputs;
  }

  void move_towards(const Moments& other, double share) {
    outputs += share * (other.outputs - outputs);
    both += share * (other.both - both);
    labels += share * (other.labels - labels);
  }
};

/// Centres the columns of both matrices, in place.
template <typename Dense>
Moments centred_moments(Dense& outputs, Dense& labels) {
  using Scalar = typename Dense::Scalar;
  Moments sums;
  const auto rows = static_cast<double>(outputs.rows());
  for (decltype(outputs.cols()) k = 0; k < outputs.cols(); ++k) {
    const auto output_mean = static_cast<Scalar>(outputs.col(k).sum() / rows);
    const auto label_mean = static_cast<Scalar>(labels.col(k).sum() / rows);
    for (decltype(outputs.rows()) i = 0; i < outputs.rows(); ++i) {
      const double g = outputs(i, k) -= output_mean;
      const double y = labels(i, k) -= label_mean;
      sums.outputs += g * g;
      sums.both += g * y;
      sums.labels += y * y;
    }
  }
  const auto count = static_cast<double>(outputs.size());
  return {sums.outputs / count, sums.both / count, sums.labels / count};
}

}  // namespace kinkbound::fitting
