// The law of robustness with explicit constants. docs/theory/explicit-floor.md has the proofs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kinkbound/activation.hpp"

namespace kinkbound {

/// How the inputs are drawn, and so where the Lipschitz constant (L2, chords) is measured.
enum class InputLaw {
  sphere,        ///< uniform on the unit sphere; measured there
  gaussian,      ///< N(0, I / dim); measured on the ball of radius 2
  concentrated,  ///< mean 0, inside the ball of radius 2, with `concentration`; measured there
};

/// The random data that a network is to fit, and how well. Rows are independent and alike in law.
struct LawSetting {
  std::int64_t samples = 0;
  std::int64_t dim = 0;
  InputLaw inputs = InputLaw::sphere;
  /// For `concentrated`: every 1-Lipschitz function of the input is sub-Gaussian with variance
  /// proxy concentration / dim.
  double concentration = 1;
  /// Labels lie in [-1, 1] and E Var(y | x) is at least this. None: independent fair signs.
  std::optional<double> noise;
  /// The mean squared error, averaged over rows and outputs.
  double mse = 0;
  std::int64_t outputs = 1;
  /// One for each output, in place of `mse`; or empty.
  std::vector<double> output_mse;
  /// One for each output, in place of `noise`; or empty.
  std::vector<double> output_noise;
  /// The probability, over the data, that the floor is wrong.
  double delta = 0.01;
};

/// A dense layer, with biases.
struct HiddenLayer {
  std::int64_t width = 0;
  Activation activation{};
};

struct FloorOptions {
  LawSetting setting;
  /// Distinct kink hyperplanes in the domain. Give this, `width` or `hidden`.
  std::optional<std::int64_t> kinks;
  /// Hidden units, or the filters of a convolution. A skip term is always allowed for.
  std::optional<std::int64_t> width;
  /// These two go with `width`. Each filter is applied at `positions` places.
  Activation activation;
  std::int64_t positions = 1;
  /// Make the floors of all widths from 1 to this hold together.
  std::optional<std::int64_t> max_width;
  /// Make the floors of all sizes and all errors hold together, so that both may be read off a
  /// network trained on the data. The error is rounded up to a multiple of 1e-4.
  /// For `hidden` it also pays for the layers, and rounds their norms up to powers of 2.
  bool measured = false;
  /// A network of any depth, with no skip term.
  std::vector<HiddenLayer> hidden{};
  /// One for each hidden layer and one for the output layer: a bound on the spectral norm of its
  /// weights, with the biases as one more column.
  std::vector<double> norms{};
};

struct FailedHypothesis {
  /// One of samples, dimension, localisation, below_noise, sphere_inputs, sign_labels, exact_fit,
  /// small_width and activation.
  std::string name;
  /// What is needed and what was given, as a sentence with no full stop.
  std::string reason;
};

/// The inequality that proved a floor: exponent >= entropy + penalty, all in nats. Test P
/// is a closed form, and has 0 for all three.
struct FloorProof {
  /// A1, A2, A3, B1, B2, C, D, F, F1, F2, P or projection, as docs/theory/explicit-floor.md names
  /// them.
  std::string test;
  /// One fixed function fits with probability at most exp(-exponent).
  double exponent = 0;
  /// The logarithm of the number of functions, activation patterns or frames to rule out.
  double entropy = 0;
  /// What the failure probability and simultaneous claims cost.
  double penalty = 0;
  /// The error that was tested: that of the deciding output, rounded up if `measured`.
  double mse = 0;
};

struct SideCondition {
  std::string text;
  /// With every unspecified constant set to 1.
  bool met = false;
};

/// An expression of arXiv:2607.07778 with its unspecified constants set to 1. It bounds nothing.
struct PaperRate {
  std::string source;
  std::string formula;
  double value = 0;
  std::vector<SideCondition> conditions;
};

struct FloorResult {
  /// With probability 1 - delta, every such network that fits has a constant of at least this.
  /// It is 0 if nothing could be proved, and none if no fit is possible or a hypothesis fails.
  std::optional<double> floor;
  /// False if, with probability 1 - delta, no such network fits. True does not promise a fit.
  bool fit_possible = true;
  std::optional<FailedHypothesis> failed_hypothesis;
  /// There for a positive floor, and when no fit is possible.
  std::optional<FloorProof> proof;
  /// The kinks allowed for. None for a smooth activation, and for `hidden`.
  std::optional<std::int64_t> kinks;
  /// Empty if a hypothesis fails, and for `hidden`.
  std::vector<PaperRate> rates;
  /// Where only a hypothesis about the network fails: the floor of test P, for every function.
  std::optional<double> any_function{};
};

/// How steep any two-layer network of this size must be to fit such data, whatever its weights;
/// or any deeper one, if its layers have bounded norms.
/// Counts may be up to 1e12. Throws InputError for options out of range.
FloorResult law_floor(const FloorOptions& options);

struct PlanOptions {
  LawSetting setting;
  /// The wanted Lipschitz constant.
  double lipschitz = 0;
  Activation activation;
  std::int64_t positions = 1;
};

struct PlanResult {
  /// The least width at which the law allows the constant: necessary, not sufficient. None if a
  /// hypothesis fails, which `at_width` then names, or if `any_function` is set.
  std::optional<std::int64_t> width;
  FloorResult at_width;
  /// The floor at one unit fewer, which rules out all smaller widths. None at width 0.
  std::optional<FloorResult> narrower;
  /// Set if no function at all has the wanted constant: the floor of test P, which rules it out.
  std::optional<double> any_function{};
};

PlanResult plan(const PlanOptions& options);

}  // namespace kinkbound
