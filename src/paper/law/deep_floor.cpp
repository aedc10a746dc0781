#include "paper/law/deep_floor.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "model/exact.hpp"
#include "paper/law/floor_request.hpp"
#include "paper/law/net_floor.hpp"

namespace kinkbound::law {
namespace {

/// The integral of the slopes from the first breakpoint to 0, added to the value there.
Rational exact_value_at_zero(const Activation& activation) {
  const std::vector<double>& breaks = activation.breakpoints();
  const std::vector<double>& slopes = activation.slopes();
  Rational value = activation.parameter();
  if (!breaks.empty() && breaks[0] > 0) {
    value -= Rational(slopes[0]) * breaks[0];
  }
  for (size_t i = 0; i < breaks.size() && breaks[i] < 0; ++i) {
    const double end = i + 1 < breaks.size() ? std::min(breaks[i + 1], 0.0) : 0;
    value += (Rational(end) - breaks[i]) * slopes[i + 1];
  }
  return value;
}

bool is_contraction(const Activation& activation) {
  if (activation.is_piecewise_linear()) {
    return std::ranges::all_of(activation.slopes(), [](double s) { return std::abs(s) <= 1; }) &&
           exact_value_at_zero(activation) == 0;
  }
  return activation.kind() == Activation::Kind::tanh ||
         (activation.kind() == Activation::Kind::elu && std::abs(activation.parameter()) <= 1);
}

/// The least i >= 0 with norm <= 2^i.
int octave_above(double norm) {
  int exponent = 0;
  const double fraction = std::frexp(std::max(norm, 1.0), &exponent);
  return fraction == 0.5 ? exponent - 1 : exponent;
}

/// Each factor adds up to at most 1 over the choices that it pays for. The claims about two layers
/// take all but the share of the kink counts that no request may have.
double measured_log_share(const FloorOptions& options) {
  double nats = std::log(static_cast<double>(kLargestCount) + 2) + std::log(kErrorGridSteps);
  for (const HiddenLayer& layer : options.hidden) {
    const auto width = static_cast<double>(layer.width);
    // One bit for the depth, and the activation's name with a closing byte.
    const auto bits = static_cast<double>(1 + 8 * (layer.activation.name().size() + 1));
    nats += std::log(width * (width + 1)) + bits * std::numbers::ln2;
  }
  for (const double norm : options.norms) {
    const double octave = octave_above(norm);
    nats += std::log((octave + 1) * (octave + 2));
  }
  return -nats;
}

/// ln(1 + exp(x)).
double log_one_plus_exp(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

/// H_D. Products of norms can overflow, so they are kept as logarithms.
class DeepEntropy {
 public:
  DeepEntropy(const FloorOptions& options, const ScalarLaw& law) {
    double inputs = law.d;
    double total = 0;
    double log_radius = law.inputs == InputLaw::sphere ? 0 : std::numbers::ln2;
    double log_norms = 0;
    for (size_t l = 0; l < options.norms.size(); ++l) {
      const double width =
          l < options.hidden.size() ? static_cast<double>(options.hidden[l].width) : 1;
      const double log_norm = options.measured ? octave_above(options.norms[l]) * std::numbers::ln2
                                               : std::log(options.norms[l]);
      log_radius = log_norm + log_one_plus_exp(2 * log_radius) / 2;
      log_norms += log_norm;
      layers_.push_back({width * (inputs + 1), log_radius - log_norms});
      total += layers_.back().parameters;
      inputs = width;
    }
    for (Layer& layer : layers_) {
      layer.log_reach += log_norms + std::log(2 * total / layer.parameters);
    }
  }

  double operator()(double /*lipschitz*/, double mesh) const {
    const double log_mesh = std::log(mesh);
    double nats = 0;
    for (const Layer& layer : layers_) {
      nats += layer.parameters * log_one_plus_exp(layer.log_reach - log_mesh);
    }
    return nats;
  }

 private:
  struct Layer {
    double parameters;
    /// ln(2 G_l P / P_l).
    double log_reach;
  };
  std::vector<Layer> layers_;
};

}  // namespace

std::optional<FailedHypothesis> failed_activation_hypothesis(const Activation& activation) {
  if (is_contraction(activation)) {
    return std::nullopt;
  }
  return {{"activation",
           "with bounded layers the law needs an activation that is 0 at 0 and has no slope "
           "above 1 in size, unlike " +
               activation.name()}};
}

ScalarFloor deep_floor(const FloorOptions& options, const ScalarLaw& law, double mse,
                       FloorRange range) {
  const FloorClaim claim(law, mse, options.measured ? measured_log_share(options) : 0);
  const Entropy entropy = DeepEntropy(options, law);
  ScalarFloor best = net_floor(claim, entropy, range);
  // Neither side of A3 depends on the constant here, so it rules out all constants or none.
  if (best.proof && !law.noise) {
    if (FloorProof proof = net_test(claim, entropy, FitRate::a3, 1); holds_with_margin(proof)) {
      best = {HUGE_VAL, std::move(proof)};
    }
  }
  if (best.proof) {
    best.proof->test = "D";
  }
  return best;
}

}  // namespace kinkbound::law
