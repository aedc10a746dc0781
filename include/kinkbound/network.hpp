#pragma once

#include <vector>

#include "kinkbound/activation.hpp"
#include "kinkbound/matrix.hpp"

namespace kinkbound {

/// f(x) = output_weight * activation(hidden_weight * x + hidden_bias) + skip * x + output_bias.
struct Network {
  Matrix hidden_weight;  ///< width x inputs
  Vector hidden_bias;    ///< width
  Matrix output_weight;  ///< outputs x width
  Vector output_bias;    ///< outputs
  Matrix skip;           ///< outputs x inputs, or empty
  /// One for all units, or one for each.
  std::vector<Activation> activations{Activation()};

  [[nodiscard]] Index inputs() const { return hidden_weight.cols(); }
  [[nodiscard]] Index width() const { return hidden_weight.rows(); }
  [[nodiscard]] Index outputs() const { return output_weight.rows(); }
  [[nodiscard]] const Activation& activation(Index unit) const {
    return activations[activations.size() == 1 ? 0 : unit];
  }
};

/// Throws InputError for shapes that do not match, and for NaN or infinite weights.
void validate(const Network& network);

/// One row of outputs for each row of `inputs`, in float64.
Matrix evaluate(const Network& network, const Matrix& inputs);

}  // namespace kinkbound
