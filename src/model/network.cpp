#include "kinkbound/network.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "base/require.hpp"

namespace kinkbound {
namespace {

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

}  // namespace kinkbound
