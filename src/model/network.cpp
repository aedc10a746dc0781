#include "kinkbound/network.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "base/blas.hpp"
#include "base/require.hpp"

namespace kinkbound {
namespace {

// Bounds the memory that hidden values take, whatever the number of rows.
constexpr Index kHiddenValuesPerBlock = 1 << 20;

template <typename Dense>
void require_finite(const Dense& values, std::string_view name) {
  const double* end = values.data() + values.size();
  const double* bad = std::find_if(values.data(), end, [](double v) { return !std::isfinite(v); });
  if (bad != end) {
    refuse("entry {} of the {} is {}: every weight must be finite", bad - values.data(), name,
           std::isnan(*bad) ? "NaN" : "infinite");
  }
}

}  // namespace

void validate(const Network& network) {
  const Index width = network.width();
  require(network.inputs() > 0, "the network has no inputs");
  require(network.outputs() > 0, "the network has no outputs");
  require(network.hidden_bias.size() == width,
          "shapes do not match: the hidden layer has {} units but {} biases", width,
          network.hidden_bias.size());
  require(network.output_weight.cols() == width,
          "shapes do not match: the hidden layer has {} units but the output layer takes {}", width,
          network.output_weight.cols());
  require(network.output_bias.size() == network.outputs(),
          "shapes do not match: the output layer has {} outputs but {} biases", network.outputs(),
          network.output_bias.size());
  require(network.skip.size() == 0 ||
              (network.skip.rows() == network.outputs() && network.skip.cols() == network.inputs()),
          "shapes do not match: the skip term is {} x {}, not {} x {}", network.skip.rows(),
          network.skip.cols(), network.outputs(), network.inputs());
  require(network.activations.size() == 1 || std::ssize(network.activations) == width,
          "the network has {} activations for {} units: give one, or one for each",
          network.activations.size(), width);
  require_finite(network.hidden_weight, "hidden weight");
  require_finite(network.hidden_bias, "hidden bias");
  require_finite(network.output_weight, "output weight");
  require_finite(network.output_bias, "output bias");
  require_finite(network.skip, "skip weight");
}

Matrix evaluate(const Network& network, const Matrix& inputs) {
  validate(network);
  require(inputs.cols() == network.inputs(), "each input has {} values, but the network takes {}",
          inputs.cols(), network.inputs());
  Matrix outputs = network.output_bias.transpose().replicate(inputs.rows(), 1);
  const Index block = kHiddenValuesPerBlock / (network.width() + 1) + 1;
  for (Index first = 0; first < inputs.rows(); first += block) {
    const Index rows = std::min(block, inputs.rows() - first);
    Matrix hidden = product(inputs.middleRows(first, rows), transposed(network.hidden_weight));
    for (Index row = 0; row < rows; ++row) {
      for (Index unit = 0; unit < network.width(); ++unit) {
        hidden(row, unit) = network.activation(unit)(hidden(row, unit) + network.hidden_bias[unit]);
      }
    }
    multiply(outputs.middleRows(first, rows), hidden, transposed(network.output_weight), 1, 1);
  }
  if (network.skip.size() > 0) {
    multiply(outputs, inputs, transposed(network.skip), 1, 1);
  }
  return outputs;
}

}  // namespace kinkbound
