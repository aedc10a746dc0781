#include "paper/fit/output_layer.hpp"

#include "base/blas.hpp"
#include "paper/fit/moments.hpp"

namespace kinkbound::fitting {
namespace {

/// Aiming this much under the wanted error keeps it met in any order of summation.
constexpr double kErrorMargin = 1e-9;
constexpr Index kRowsPerBlock = 512;
constexpr Index kMostFeatures = 8192;

void centre_errors(Network& network, const Matrix& inputs, const Matrix& targets) {
  network.output_bias += (targets - evaluate(network, inputs)).colwise().mean().transpose();
}

/// What the output layer sees on some rows: the units, then the inputs.
Matrix features_of(const Network& network, const Matrix& inputs, Index first) {
  const auto rows = inputs.middleRows(first, std::min(kRowsPerBlock, inputs.rows() - first));
  Matrix features(rows.rows(), network.width() + network.inputs());
  auto units = features.leftCols(network.width());
  multiply(units, rows, transposed(network.hidden_weight));
  units = (units.rowwise() + network.hidden_bias.transpose())
              .unaryExpr(std::cref(network.activation(0)));
  features.rightCols(network.inputs()) = rows;
  return features;
}

/// Least squares for the change of the output layer, over centred features.
class NormalEquations {
 public:
  NormalEquations(const Network& network, const Matrix& inputs, const Matrix& errors)
      : size_(network.width() + network.inputs()),
        gram_(Matrix::Zero(size_, size_)),
        pull_(Matrix::Zero(errors.cols(), size_)) {
    Matrix mean = Matrix::Zero(1, size_);
    for (Index first = 0; first < inputs.rows(); first += kRowsPerBlock) {
      mean += features_of(network, inputs, first).colwise().sum() / inputs.rows();
    }
    for (Index first = 0; first < inputs.rows(); first += kRowsPerBlock) {
      const Matrix features = features_of(network, inputs, first).rowwise() - mean.row(0);
      add_gram(gram_, transposed(features));
      multiply(pull_, transposed(errors.middleRows(first, features.rows())), features, 1, 1);
    }
  }

  /// The change under a ridge of this share of the Gram matrix's trace, and what it takes off the
  /// sum of squared errors.
  [[nodiscard]] std::pair<Matrix, double> solve(double share) const {
    const double ridge = share * gram_.trace();
    Matrix factor = gram_;
    factor.diagonal().array() += ridge;
    if (!cholesky(factor)) {
      return {Matrix::Zero(pull_.rows(), size_), 0};
    }
    Matrix change = pull_;
    solve_right(change, transposed(factor));
    solve_right(change, factor);
    const double gain = change.cwiseProduct(pull_).sum() + ridge * change.squaredNorm();
    return {std::move(change), gain};
  }

 private:
  Index size_;
  Matrix gram_;
  Matrix pull_;
};

}  // namespace

void rescale_outputs(Network& network, const Matrix& inputs, const Matrix& targets, double mse,
                     double most) {
  Matrix outputs = evaluate(network, inputs);
  const Vector output_means = outputs.colwise().mean().transpose();
  Matrix labels = targets;
  const Moments moments = centred_moments(outputs, labels);
  const double aim = mse - kErrorMargin * mse - 1e-15 * moments.labels;
  const double scale = mse >= moments.labels ? 0 : std::min(moments.scale_for(aim), most);
  network.output_weight *= scale;
  network.skip *= scale;
  network.output_bias =
      targets.colwise().mean().transpose() + scale * (network.output_bias - output_means);
}

void refit_outputs(Network& network, const Matrix& inputs, const Matrix& targets, double mse,
                   RunMonitor& monitor) {
  constexpr int kLeastPower = -14;
  if (network.width() + network.inputs() > kMostFeatures) {
    return;
  }
  const Matrix errors = targets - evaluate(network, inputs);
  const double needed =
      errors.squaredNorm() - mse * (1 - 1e-6) * static_cast<double>(errors.size());
  const NormalEquations equations(network, inputs, errors);
  std::pair<Matrix, double> best = equations.solve(1);
  for (int power = -1; power >= kLeastPower && best.second < needed && !monitor.stopped();
       --power) {
    std::pair next = equations.solve(std::pow(10.0, power));
    // Where the target is out of reach, a last sliver of error is not worth a steeper network.
    if (power < -6 && next.second - best.second < 1e-3 * (needed - best.second)) {
      break;
    }
    best = std::move(next);
  }
  network.output_weight += best.first.leftCols(network.width());
  network.skip += best.first.rightCols(network.inputs());
  centre_errors(network, inputs, targets);
}

}  // namespace kinkbound::fitting
