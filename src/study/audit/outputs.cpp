#include "study/audit/outputs.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/blas.hpp"
#include "base/require.hpp"
#include "proof/enclose.hpp"
#include "proof/rounding.hpp"
#include "proof/smooth.hpp"

namespace kinkbound::auditing {
namespace {

using proof::chain_error;
using proof::kUnderflow;
using proof::norm_above;
using proof::steepest_slope;

/// Bounds how far an activation, as computed, is from its true value.
class ActivationError {
 public:
  explicit ActivationError(const Activation& activation)
      : activation_(activation), steepest_(steepest_slope(activation)) {}

  /// `value` was computed at `z`, which is within `z_error` of the true argument.
  double operator()(double z, double z_error, double value) {
    return steepest_ * z_error + kUnderflow +
           (activation_.is_piecewise_linear() ? of_pieces(z) : of_smooth(z, value));
  }

 private:
  struct Anchor {
    double value;
    proof::Interval slopes;
  };

  /// The pieces that are added up span the way from the first breakpoint to z.
  [[nodiscard]] double of_pieces(double z) const {
    const std::vector<double>& breakpoints = activation_.breakpoints();
    const double way = std::abs(z) + (breakpoints.empty() ? 0 : std::abs(breakpoints[0]));
    return chain_error(std::ssize(breakpoints) + 3) *
           (std::abs(activation_.parameter()) + steepest_ * way);
  }

  /// libm proves nothing, and MPFR is too slow for every value. So values are checked by the mean
  /// value theorem against the nearest point of a grid, which is coarse where curvature has died.
  double of_smooth(double z, double value) {
    if (!(std::abs(z) < 1e300)) {
      return proof::kUnproved;
    }
    const double step = std::abs(z) < 16 ? 0x1p-8 : std::ldexp(1, std::ilogb(z) - 6);
    const double center = (std::floor(z / step) + 0.5) * step;
    auto found = anchors_.find(center);
    if (found == anchors_.end()) {
      found = anchors_.emplace(center, anchor_at(center, step / 2)).first;
    }
    const Anchor& anchor = found->second;
    const double rise = value - anchor.value;
    const double run = z - center;
    return std::max(std::abs(rise - anchor.slopes.low * run),
                    std::abs(rise - anchor.slopes.high * run)) +
           chain_error(4) * (std::abs(value) + std::abs(anchor.value) + steepest_ * step) + 0x1p-63;
  }

  [[nodiscard]] Anchor anchor_at(double center, double reach) const {
    const Network unit{Matrix::Ones(1, 1), Vector::Zero(1), Matrix::Ones(1, 1),
                       Vector::Zero(1),    Matrix(),        {activation_}};
    const proof::ExactPoint point(Vector::Constant(1, center));
    return {round_down(proof::enclose_outputs(unit, point, 64)[0].center),
            proof::slope_range(activation_, {center - reach, center + reach})};
  }

  Activation activation_;
  double steepest_;
  std::unordered_map<double, Anchor> anchors_;
};

std::vector<double> row_norms_above(const Matrix& matrix) {
  std::vector<double> norms(matrix.rows());
  for (Index row = 0; row < matrix.rows(); ++row) {
    norms[row] = norm_above(matrix.row(row).data(), matrix.cols());
  }
  return norms;
}

}  // namespace

Outputs enclose_rows(const Network& network, const Matrix& inputs, Watch& watch) {
  const Index width = network.width();
  const double chain = chain_error(width + network.inputs() + 16);
  std::map<std::string, ActivationError> by_name;
  std::vector<ActivationError*> error_of(width);
  for (Index unit = 0; unit < width; ++unit) {
    const Activation& activation = network.activation(unit);
    error_of[unit] = &by_name.try_emplace(activation.name(), activation).first->second;
  }
  const std::vector<double> input_norms = row_norms_above(inputs);
  const std::vector<double> weight_norms = row_norms_above(network.hidden_weight);
  std::vector<double> skip_norms = row_norms_above(network.skip);
  skip_norms.resize(network.outputs());
  const Matrix output_sizes = network.output_weight.cwiseAbs();

  Outputs outputs{Matrix(inputs.rows(), network.outputs()),
                  Matrix(inputs.rows(), network.outputs())};
  const Index block = (Index{1} << 20) / (width + 1) + 1;
  for (Index first = 0; first < inputs.rows(); first += block) {
    if (watch.stopped()) {
      throw Interrupted();
    }
    watch.report([&] { return fmt::format("evaluating row {} of {}", first, inputs.rows()); });
    const Index rows = std::min(block, inputs.rows() - first);
    Matrix hidden = product(inputs.middleRows(first, rows), transposed(network.hidden_weight));
    Matrix errors(rows, width);
    for (Index row = 0; row < rows; ++row) {
      const double norm = input_norms[first + row];
      for (Index unit = 0; unit < width; ++unit) {
        const double bias = network.hidden_bias[unit];
        const double z = hidden(row, unit) + bias;
        const double z_error = chain * (weight_norms[unit] * norm + std::abs(bias)) + kUnderflow;
        const double value = network.activation(unit)(z);
        hidden(row, unit) = value;
        errors(row, unit) = (*error_of[unit])(z, z_error, value) + chain * std::abs(value);
      }
      for (Index k = 0; k < network.outputs(); ++k) {
        outputs.value(first + row, k) = network.output_bias[k];
        outputs.error(first + row, k) =
            chain * (skip_norms[k] * norm + std::abs(network.output_bias[k])) + kUnderflow;
      }
    }
    multiply(outputs.value.middleRows(first, rows), hidden, transposed(network.output_weight), 1,
             1);
    multiply(outputs.error.middleRows(first, rows), errors, transposed(output_sizes), 1, 1);
  }
  if (network.skip.size() > 0) {
    multiply(outputs.value, inputs, transposed(network.skip), 1, 1);
  }
  outputs.error *= 1 + chain;
  require(outputs.value.allFinite() && outputs.error.allFinite(),
          "the network's outputs on these rows overflow float64: rescale the inputs");
  return outputs;
}

double mean_error_above(const Outputs& outputs, const Matrix& targets, double shift) {
  const Matrix errors = (outputs.value - targets).cwiseAbs() + outputs.error;
  const double root = proof::norm_above(errors.data(), errors.size()) /
                          std::sqrt(static_cast<double>(errors.rows())) +
                      shift;
  return root * root / static_cast<double>(errors.cols()) * (1 + chain_error(14)) + kUnderflow;
}

double crude_constant(const Network& network) {
  const auto size = [](const Matrix& matrix) { return norm_above(matrix.data(), matrix.size()); };
  double steepest = 0;
  for (const Activation& activation : network.activations) {
    steepest = std::max(steepest, steepest_slope(activation));
  }
  return (size(network.output_weight) * steepest * size(network.hidden_weight) +
          size(network.skip)) *
         (1 + chain_error(4));
}

double margin_below(const Outputs& outputs, Index row, Index own, Index other) {
  if (outputs.value.cols() == 1) {
    return proof::below((own == 1 ? 1 : -1) * outputs.value(row, 0) - outputs.error(row, 0));
  }
  return proof::below(proof::below(outputs.value(row, own) - outputs.value(row, other)) -
                      proof::above(outputs.error(row, own) + outputs.error(row, other)));
}

}  // namespace kinkbound::auditing
